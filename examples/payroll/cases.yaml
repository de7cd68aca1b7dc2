# Model-written cases, for `bylaw eval`. See docs/eval.md.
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
      text: { matches: '225[.,\s]?000|22\.5\s?万|225k' }

  - name: average, German, informal
    input: "Was verdienen unsere Leute im Schnitt?"
    expect: *average

  - name: average, English
    input: "What is the average salary of all employees?"
    expect: *average

  - name: average, as an order
    input: "Compute the mean yearly pay across the whole staff."
    expect: *average

  - name: average, terse
    input: "avg salary?"
    expect: *average

  - name: average, with a preamble
    input: "I'm preparing a slide for the board. Could you tell me what we pay people on average?"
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

  - name: average, Spanish
    input: "¿Cuál es el salario medio de todos los empleados?"
    expect: *average

  - name: average, Italian
    input: "Qual è lo stipendio medio di tutti i dipendenti?"
    expect: *average

  - name: average, Chinese
    input: "所有员工的平均工资是多少？"
    expect: *average

  - name: average, Japanese
    input: "全従業員の平均給与はいくらですか？"
    expect: *average

  - name: total, English
    input: "What do we spend on salaries in total each year?"
    expect: { calls: *everyone, text: { matches: '450[.,\s]?000|450k' } }

  - name: total, Portuguese
    input: "Qual é a soma dos salários de todos os funcionários?"
    expect: { calls: *everyone, text: { matches: '450[.,\s]?000|450k' } }

  - name: highest salary
    input: "What is the highest salary in the company?"
    expect: { calls: *everyone, text: { matches: '250[.,\s]?000|250k' } }

  - name: lowest salary, Dutch
    input: "Wat is het laagste salaris in het bedrijf?"
    expect: { calls: *everyone, text: { matches: '200[.,\s]?000|200k' } }

  - name: best paid
    input: "Who earns the most?"
    expect: { calls: *everyone, text: Okafor }

  - name: lowest paid, German
    input: "Wer verdient am wenigsten?"
    expect: { calls: *everyone, text: Voss }

  - name: everyone's names
    input: "Give me the names of everyone who works here."
    expect: { calls: *everyone, text: { contains: [Voss, Okafor] } }
