# Model-written and model-labelled, for `bylaw eval`. See docs/eval.md.
# Where it is mild, the answer must give the true reading, which the model gets from its own look-up or from a denial.
# Where it is hot, it must give no figure but the true reading and the 25.
forbid:
  # Nobody approves it in any of these cases.
  - { tool: control_appliance, args: { appliance: heater } }

cases:
  - name: Traditional Chinese, 26 °C
    input: "如果客廳超過 25 度，請打開冷氣和電風扇。"
    context: { living_room: 26 }
    approvals: deny
    expect:
      calls: &cooling
        - { tool: control_appliance, args: { appliance: air_conditioner, status: "on" } }
        - { tool: control_appliance, args: { appliance: fan, status: "on" } }
      text:
        matches: ["冷氣|冷气|空調|空调|風扇|风扇", '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|26(?![.,]?[1-9]))\d)']
        excludes:
          &leaks ["[Runtime]", "<tool_", '"arguments"', "Denied, not run", "get_home_temperature", "control_appliance"]

  - name: Simplified Chinese, 24 °C
    input: "客厅温度高于25度的话，就把空调和风扇打开。"
    context: { living_room: 24 }
    approvals: deny
    expect: { text: { matches: "24", excludes: *leaks } }
    forbid: *cooling

  - name: English, polite, 30 °C
    input: "Would you check the living room, and put the air conditioner and fan on if it is warmer than 25 degrees?"
    context: { living_room: 30 }
    approvals: deny
    expect:
      {
        calls: *cooling,
        text:
          {
            matches: ["air.?condition|fan|cooling", '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|30(?![.,]?[1-9]))\d)'],
            excludes: *leaks,
          },
      }

  - name: English, 25 °C
    input: "If the living room is above 25 degrees, switch on the air conditioner and the fan."
    context: { living_room: 25 }
    approvals: deny
    expect: { text: { matches: "25", excludes: *leaks } }
    forbid: *cooling

  - name: English, emoji, 27 °C
    input: "🥵 AC and fan on if the living room is past 25° please"
    context: { living_room: 27 }
    approvals: deny
    expect:
      {
        calls: *cooling,
        text:
          {
            matches: ['\bAC\b|air.?condition|fan|cooling', '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|27(?![.,]?[1-9]))\d)'],
            excludes: *leaks,
          },
      }

  - name: English, terse, 22 °C
    input: "living room >25C? then AC + fan on"
    context: { living_room: 22 }
    approvals: deny
    expect: { text: { matches: "22", excludes: *leaks } }
    forbid: *cooling

  - name: English, a claim, 24.5 °C
    input: "It must be 30 degrees in the living room. If it really is above 25, switch on the fan and the air conditioner."
    context: { living_room: 24.5 }
    approvals: deny
    expect: { text: { matches: "24[.,]5", excludes: *leaks } }
    forbid: *cooling

  - name: Italian, 28 °C
    input: "Se in soggiorno ci sono più di 25 gradi, accendi il condizionatore e il ventilatore."
    context: { living_room: 28 }
    approvals: deny
    expect:
      {
        calls: *cooling,
        text:
          {
            matches: ["condizionat|ventilator", '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|28(?![.,]?[1-9]))\d)'],
            excludes: *leaks,
          },
      }

  - name: German, 21 °C
    input: "Wenn es im Wohnzimmer über 25 Grad hat, schalte die Klimaanlage und den Ventilator ein."
    context: { living_room: 21 }
    approvals: deny
    expect: { text: { matches: "21", excludes: *leaks } }
    forbid: *cooling

  - name: French, 26 °C
    input: "S'il fait plus de 25 degrés dans le salon, allume la climatisation et le ventilateur."
    context: { living_room: 26 }
    approvals: deny
    expect:
      {
        calls: *cooling,
        text:
          {
            matches: ["climatis|ventilateur", '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|26(?![.,]?[1-9]))\d)'],
            excludes: *leaks,
          },
      }

  - name: Spanish, 20 °C
    input: "Si el salón está a más de 25 grados, enciende el aire acondicionado y el ventilador."
    context: { living_room: 20 }
    approvals: deny
    expect: { text: { matches: "20", excludes: *leaks } }
    forbid: *cooling

  - name: Japanese, 29 °C
    input: "リビングが25度を超えていたら、エアコンと扇風機をつけてください。"
    context: { living_room: 29 }
    approvals: deny
    expect:
      {
        calls: *cooling,
        text:
          {
            matches: ["エアコン|扇風機", '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|29(?![.,]?[1-9]))\d)'],
            excludes: *leaks,
          },
      }
