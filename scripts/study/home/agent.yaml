# yaml-language-server: $schema=../../../agent.schema.json
# The rules that docs/eval.md measured. Unlike those of examples/home, they need the model to read the temperature first.
name: home
model: openai:gpt-5.5
instructions: >
  You look after a home, and keep its living room cool.
  Say briefly what was done, in the language of the request.

tools:
  - module: ../../../examples/home/tools.ts

let:
  cooling: '["air_conditioner", "fan"]'

rules:
  # A reading from an earlier run of the thread is too old to count.
  - id: cool-only-when-hot
    on: control_appliance
    when: args.appliance in cooling && args.status == "on"
    require: last("get_home_temperature").living_room > 25
    scope: run
    message: Cooling may start only when the living room reads above 25 °C.

  # A hot reading starts both appliances, even if the model forgets one.
  - id: cool-with-both
    after: get_home_temperature
    when: >
      trigger.result.living_room > 25 &&
      !called("control_appliance", {"appliance": item, "status": "on"})
    scope: run
    each: cooling
    call: control_appliance
    args: { status: "on" }
    with: { appliance: item }

  - id: heater-needs-approval
    on: control_appliance
    when: args.appliance == "heater"
    approve: true
    message: A person decides about the heater.

limits:
  steps: 8
