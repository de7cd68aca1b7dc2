# yaml-language-server: $schema=../../../agent.schema.json
name: python-payroll
model: openai:gpt-5.5

tools:
  - schemas: ./tools.json

rules:
  # No answer is accepted until the script has run these calls.
  - id: list-first
    call: list_employee_ids

  - id: fetch-everyone
    after: list_employee_ids
    each: trigger.result
    call: get_employee_detail
    with: { id: item }

  - id: known-id
    on: get_employee_detail
    require: args.id in last("list_employee_ids")
    message: Use only ids that list_employee_ids gave.
