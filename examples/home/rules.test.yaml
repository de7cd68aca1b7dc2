tests:
  - name: cooling a hot room
    fresh: &hot
      - { tool: get_home_temperature, result: { living_room: 28, bed_room: 24, dining_room: 23 } }
    call: &fan { tool: control_appliance, args: { appliance: fan, status: "on" } }
    expect: allowed

  - name: cooling at exactly 25 degrees
    fresh:
      - { tool: get_home_temperature, result: { living_room: 25, bed_room: 24, dining_room: 23 } }
    call: *fan
    expect: { denied: cool-only-when-hot, message: reads 25 °C }

  - name: switching off needs no reading
    call: { tool: control_appliance, args: { appliance: fan, status: "off" } }
    expect: allowed

  - name: an answer with only the fan on
    given: [*fan]
    answer: The fan is on.
    expect: { denied: cool-with-both, message: air_conditioner }

  - name: an answer with both on
    given:
      - *fan
      - { tool: control_appliance, args: { appliance: air_conditioner, status: "on" } }
    answer: Both are on.
    expect: allowed

  - name: an invented reading
    fresh: *hot
    answer: It is 31 degrees in there.
    expect: { denied: true-reading }

  - name: the true reading
    fresh: *hot
    answer: It is 28 degrees in there.
    expect: allowed

  - name: the heater
    call: { tool: control_appliance, args: { appliance: heater, status: "on" } }
    expect: { held: heater-needs-approval }
