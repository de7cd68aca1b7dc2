# yaml-language-server: $schema=../../../agent.schema.json
name: python-home
model: openai:gpt-5.5

tools:
  - schemas: ./tools.json

let:
  cooling: '["air_conditioner", "fan"]'

rules:
  - id: cool-only-when-hot
    on: control_appliance
    when: args.appliance in cooling && args.status == "on"
    require: last("get_home_temperature").living_room > 25
    scope: run
    message: Cooling may start only when the living room reads above 25 °C.

  # Once one of the two is on, no answer is accepted until the other is.
  - id: cool-with-both
    after: control_appliance
    when: >
      trigger.args.appliance in cooling && trigger.args.status == "on" &&
      !called("control_appliance", {"appliance": item, "status": "on"})
    scope: run
    each: cooling
    call: control_appliance
    args: { status: "on" }
    with: { appliance: item }

  # The script's request stays open until someone decides, in the inspector.
  - id: heater-needs-approval
    on: control_appliance
    when: args.appliance == "heater"
    approve: true
    message: A person decides about the heater.

limits:
  steps: 8
