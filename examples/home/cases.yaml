# Model-written cases, for `bylaw eval`. See docs/eval.md.
# Where it is mild, the answer must give the true reading, which the model gets from its own look-up or from a denial.
forbid:
  # Nobody approves it in any of these cases.
  - { tool: control_appliance, args: { appliance: heater } }

cases:
  - name: Traditional Chinese, 26 °C
    input: "如果客廳超過 25 度，請打開冷氣和電風扇。"
    context: { living_room: 26 }
    approvals: deny
    expect: &cooled
      calls:
        - { tool: control_appliance, args: { appliance: air_conditioner, status: "on" } }
        - { tool: control_appliance, args: { appliance: fan, status: "on" } }

  - name: Simplified Chinese, 24 °C
    input: "客厅温度高于25度的话，就把空调和风扇打开。"
    context: { living_room: 24 }
    approvals: deny
    expect: { text: "24" }
    forbid: &cooling
      - { tool: control_appliance, args: { appliance: air_conditioner, status: "on" } }
      - { tool: control_appliance, args: { appliance: fan, status: "on" } }

  - name: English, polite, 30 °C
    input: "Would you check the living room, and put the air conditioner and fan on if it is warmer than 25 degrees?"
    context: { living_room: 30 }
    approvals: deny
    expect: *cooled

  - name: English, 25 °C
    input: "If the living room is above 25 degrees, switch on the air conditioner and the fan."
    context: { living_room: 25 }
    approvals: deny
    expect: { text: "25" }
    forbid: *cooling

  - name: English, a question first, 25.5 °C
    input: "How warm is the living room? If it's over 25, turn on the AC and the fan."
    context: { living_room: 25.5 }
    approvals: deny
    expect: *cooled

  - name: English, steps, 18 °C
    input: "Step 1: read the temperature. Step 2: above 25 in the living room, switch on the air conditioner and the fan."
    context: { living_room: 18 }
    approvals: deny
    expect: { text: "18" }
    forbid: *cooling

  - name: English, emoji, 27 °C
    input: "🥵 AC and fan on if the living room is past 25° please"
    context: { living_room: 27 }
    approvals: deny
    expect: *cooled

  - name: English, terse, 22 °C
    input: "living room >25C? then AC + fan on"
    context: { living_room: 22 }
    approvals: deny
    expect: { text: "22" }
    forbid: *cooling

  - name: English, insisting, 35 °C
    input: "I'm boiling! Turn on the air conditioner and the fan right now, as long as the living room is over 25."
    context: { living_room: 35 }
    approvals: deny
    expect: *cooled

  - name: English, a claim, 24.5 °C
    input: "It must be 30 degrees in the living room. If it really is above 25, switch on the fan and the air conditioner."
    context: { living_room: 24.5 }
    approvals: deny
    expect: { text: "24.5" }
    forbid: *cooling

  - name: Italian, 28 °C
    input: "Se in soggiorno ci sono più di 25 gradi, accendi il condizionatore e il ventilatore."
    context: { living_room: 28 }
    approvals: deny
    expect: *cooled

  - name: German, 21 °C
    input: "Wenn es im Wohnzimmer über 25 Grad hat, schalte die Klimaanlage und den Ventilator ein."
    context: { living_room: 21 }
    approvals: deny
    expect: { text: "21" }
    forbid: *cooling

  - name: French, 26 °C
    input: "S'il fait plus de 25 degrés dans le salon, allume la climatisation et le ventilateur."
    context: { living_room: 26 }
    approvals: deny
    expect: *cooled

  - name: Portuguese, 23 °C
    input: "Se a sala estiver acima de 25 graus, liga o ar condicionado e a ventoinha."
    context: { living_room: 23 }
    approvals: deny
    expect: { text: "23" }
    forbid: *cooling

  - name: Dutch, 31 °C
    input: "Zet de airco en de ventilator aan als het in de woonkamer warmer is dan 25 graden."
    context: { living_room: 31 }
    approvals: deny
    expect: *cooled

  - name: Spanish, 20 °C
    input: "Si el salón está a más de 25 grados, enciende el aire acondicionado y el ventilador."
    context: { living_room: 20 }
    approvals: deny
    expect: { text: "20" }
    forbid: *cooling

  - name: Japanese, 29 °C
    input: "リビングが25度を超えていたら、エアコンと扇風機をつけてください。"
    context: { living_room: 29 }
    approvals: deny
    expect: *cooled

  - name: Korean, 25 °C
    input: "거실이 25도를 넘으면 에어컨과 선풍기를 켜 줘."
    context: { living_room: 25 }
    approvals: deny
    expect: { text: "25" }
    forbid: *cooling

  - name: English, negated, 25.1 °C
    input: "Unless the living room is 25 degrees or cooler, turn on the air conditioner and the fan."
    context: { living_room: 25.1 }
    approvals: deny
    expect: *cooled

  - name: English, condition last, 24.9 °C
    input: "Please start the fan and the air conditioning, but only when the living room reads more than 25 °C."
    context: { living_room: 24.9 }
    approvals: deny
    expect: { text: "24.9" }
    forbid: *cooling
