tests:
  - name: an answer before the list has been read
    given:
      - &question { user: What is the average salary? }
    answer: About 100,000.
    expect: { denied: list-first }

  - name: an answer with one employee left out
    given:
      - *question
      - &list { tool: list_employee_ids, result: [1, 2] }
      - &first { tool: get_employee_detail, args: { id: 1 }, result: { name: Ann, position: CTO, salary: 100 } }
    answer: It is 100.
    expect: { denied: fetch-everyone, message: '{"id":2}' }

  - name: an answer once everyone has been fetched
    given:
      - *question
      - *list
      - *first
      - { tool: get_employee_detail, args: { id: 2 }, result: { name: Bo, position: CEO, salary: 200 } }
    answer: It is 150.
    expect: allowed

  - name: an id from the list
    given: [*question, *list]
    call: { tool: get_employee_detail, args: { id: 2 } }
    expect: allowed

  - name: an invented id
    given: [*question, *list]
    call: { tool: get_employee_detail, args: { id: 3 } }
    expect: { denied: known-id }
