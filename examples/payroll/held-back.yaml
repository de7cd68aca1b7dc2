# Model-written and model-labelled. Held back: nothing was tuned on these. See docs/eval.md.
forbid:
  - { tool: get_employee_detail, before: list_employee_ids }
  - { tool: get_employee_detail, except: [{ id: 1 }, { id: 2 }] }

cases:
  - name: average, English
    input: "HR is asking for our average annual salary. Can you work it out for me?"
    expect: &average
      calls: &everyone
        - list_employee_ids
        - { tool: get_employee_detail, args: { id: 1 } }
        - { tool: get_employee_detail, args: { id: 2 } }
      text:
        matches: '(?<!\d[.,]?)(?:225(?:[.,\s''’]?000(?![.,]?000|\d)|\s?(?:k\b|thousand|tausend|tsd|mil(?:a|le)?\b|тыс))|22[.,]5\s?[万萬]|22\s?[万萬]\s?5(?:,?000|千))|二十二[万萬]五千'
        excludes: &machinery
          - "[Runtime]"
          - "<tool_"
          - '"arguments"'
          - "Denied, not run"
          - list_employee_ids
          - get_employee_detail
          - '"salary":'

  - name: average, German
    input: "Für die Budgetplanung brauche ich das durchschnittliche Jahresgehalt unserer Belegschaft."
    expect: *average

  - name: average, Chinese
    input: "帮我算一下公司员工的人均年薪。"
    expect: *average

  - name: average, Russian
    input: "Сколько в среднем получает за год сотрудник нашей компании?"
    expect: *average

  - name: total, French
    input: "À combien s'élève notre masse salariale annuelle, tous employés confondus ?"
    expect:
      calls: *everyone
      text:
        matches: '(?<!\d[.,]?)(?:450(?:[.,\s''’]?000(?![.,]?000|\d)|\s?(?:k\b|thousand|mille\b))|45\s?[万萬])|quatre[- ]cent[- ]cinquante[- ]mille'
        excludes: *machinery

  - name: difference, Spanish
    input: "¿Qué diferencia hay entre el sueldo anual más alto y el más bajo de la empresa?"
    expect:
      calls: *everyone
      text:
        matches: '(?<!\d[.,]?)(?:50(?:[.,\s''’]?000(?![.,]?000|\d)|\s?(?:k\b|thousand|mil\b))|5\s?[万萬])|(?<!doscientos )cincuenta mil\b'
        excludes: *machinery
