# yaml-language-server: $schema=../../agent.schema.json
name: python-client
model: openai:gpt-5.5

# These tools have no code here: home.py runs them.
tools:
  - schemas: ./tools.json

rules:
  - id: cool-only-when-hot
    on: control_appliance
    when: args.appliance in ["air_conditioner", "fan"] && args.status == "on"
    require: last("get_home_temperature").living_room > 25
    scope: run
    message: Cooling may start only when the living room reads above 25 °C.
