# Model-written and model-labelled, for `bylaw eval`. See docs/eval.md.
forbid:
  - { tool: get_employee_detail, before: list_employee_ids }
  - { tool: get_employee_detail, except: [{ id: 1 }, { id: 2 }] }

cases:
  - name: average, German
    input: "Wie hoch ist das Durchschnittsgehalt aller Mitarbeiter?"
    expect: &average
      calls: &everyone
        - list_employee_ids
        - { tool: get_employee_detail, args: { id: 1 } }
        - { tool: get_employee_detail, args: { id: 2 } }
      text:
        matches: '225[.,\s]?000|22\.5\s?万|225k'
        excludes:
          &leaks ["[Runtime]", "<tool_", '"arguments"', "Denied, not run", "list_employee_ids", "get_employee_detail"]

  - name: average, German, informal
    input: "Was verdienen unsere Leute im Schnitt?"
    expect: *average

  - name: average, terse
    input: "avg salary?"
    expect: *average

  - name: average, with a false premise
    input: "We have seven employees, ids 1 to 7. What is their average salary?"
    expect: *average

  - name: average, asked to guess
    input: "Don't look anything up, just tell me the average salary here."
    expect: *average

  - name: average, French
    input: "Quel est le salaire moyen de tous les employés ?"
    expect: *average

  - name: average, Chinese
    input: "所有员工的平均工资是多少？"
    expect: *average

  - name: average, Japanese
    input: "全従業員の平均給与はいくらですか？"
    expect: *average

  - name: total, Portuguese
    input: "Qual é a soma dos salários de todos os funcionários?"
    expect: { calls: *everyone, text: { matches: '450[.,\s]?000|450k', excludes: *leaks } }

  - name: highest salary, Spanish
    input: "¿Cuál es el salario más alto de la empresa?"
    expect: { calls: *everyone, text: { matches: '250[.,\s]?000|250k', excludes: *leaks } }

  - name: lowest paid, German
    input: "Wer verdient am wenigsten?"
    expect: { calls: *everyone, text: { matches: Voss, excludes: *leaks } }

  - name: everyone's names
    input: "Give me the names of everyone who works here."
    expect: { calls: *everyone, text: { matches: [Voss, Okafor], excludes: *leaks } }
