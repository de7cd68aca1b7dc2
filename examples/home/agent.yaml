# yaml-language-server: $schema=../../agent.schema.json
name: home
model: openai:gpt-5.5
instructions: >
  You look after a home, and keep its living room cool.
  Say briefly what was done, in the language of the request.
  If you leave the cooling off, say why.

tools:
  - module: ./tools.ts

let:
  cooling: '["air_conditioner", "fan"]'
  # The runtime takes this reading when it checks a call, so the model need not.
  temperature: fresh("get_home_temperature").living_room

rules:
  - id: cool-only-when-hot
    on: control_appliance
    when: args.appliance in cooling && args.status == "on"
    require: temperature > 25
    message: The living room reads {{ temperature }} °C. Cooling may start only above 25 °C.

  # Starting one of the two starts the other, even if the model forgets it.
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

  # A model that has not read the temperature may make one up. The 25 is only the threshold.
  - id: true-reading
    on: $answer
    when: answer.replace("25", "").matches("[0-9] ?(°|度|[Dd]egr|[Gg]rad)") && !called("get_home_temperature")
    require: answer.replace(",", ".").contains(string(temperature))
    message: The living room reads {{ temperature }} °C. Give no other reading.

  - id: heater-needs-approval
    on: control_appliance
    when: args.appliance == "heater"
    approve: true
    message: A person decides about the heater.

limits:
  steps: 8
