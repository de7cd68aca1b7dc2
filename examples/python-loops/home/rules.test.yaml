tests:
  - name: cooling a hot room
    given:
      - &hot { tool: get_home_temperature, result: { living_room: 28 } }
    call: &fan { tool: control_appliance, args: { appliance: fan, status: "on" } }
    expect: allowed

  - name: cooling at exactly 25 degrees
    given:
      - { tool: get_home_temperature, result: { living_room: 25 } }
    call: *fan
    expect: { denied: cool-only-when-hot }

  - name: cooling on a reading from before the user's last message
    given:
      - *hot
      - user: Put the fan on now.
    call: *fan
    expect: { denied: cool-only-when-hot, message: get_home_temperature }

  - name: an answer with only the fan on
    given: [*hot, *fan]
    answer: The fan is on.
    expect: { denied: cool-with-both, message: air_conditioner }

  - name: the heater
    call: { tool: control_appliance, args: { appliance: heater, status: "on" } }
    expect: { held: heater-needs-approval }
