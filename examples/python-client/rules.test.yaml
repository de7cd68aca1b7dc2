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
