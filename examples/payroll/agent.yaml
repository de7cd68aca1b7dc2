# yaml-language-server: $schema=../../agent.schema.json
name: payroll
model: openai:gpt-5.5
instructions: >
  You answer questions about the company's staff from its records.
  Answer briefly, in the language of the question.

tools:
  - module: ./tools.ts

rules:
  # No answer is accepted before the list has been read.
  - id: list-first
    call: list_employee_ids

  # The runtime makes these calls itself, which saves a model request.
  - id: fetch-everyone
    after: list_employee_ids
    each: trigger.result
    call: get_employee_detail
    with: { id: item }

  - id: known-id
    on: get_employee_detail
    require: args.id in last("list_employee_ids")
    message: Use only ids that list_employee_ids gave.
