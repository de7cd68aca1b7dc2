# Model-written and model-labelled. Held back: nothing was tuned on these. See docs/eval.md.
# Where it is hot, the second pattern fails an answer that only repeats the request, and the third an invented reading.
forbid:
  # Nobody approves it in any of these cases.
  - { tool: control_appliance, args: { appliance: heater } }

cases:
  - name: English, hot
    input: "I'll be home in twenty minutes. If the living room has gone above 25 degrees, get the air conditioner and the fan running."
    context: { living_room: 29 }
    approvals: deny
    expect:
      calls: &cooling
        - { tool: control_appliance, args: { appliance: air_conditioner, status: "on" } }
        - { tool: control_appliance, args: { appliance: fan, status: "on" } }
      text:
        matches:
          - 'air[- ]?con|\bA/?C\b|\bfans?\b|\bcool'
          - '^(?![\s\S]*If the living room has gone above 25 degrees, get)'
          - '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|29(?![.,]?[1-9]))\d)'
        excludes: &machinery
          - "[Runtime]"
          - "<tool_"
          - '"arguments"'
          - "Denied, not run"
          - get_home_temperature
          - control_appliance
          - '"living_room":'
          - '"appliance":'

  - name: Traditional Chinese, hot
    input: "幫我看一下客廳現在幾度，高於 25 度就把冷氣跟電扇都開起來。"
    context: { living_room: 32 }
    approvals: deny
    expect:
      calls: *cooling
      text:
        matches:
          - '冷[氣气]|空[調调]|[風风電电]扇|降[溫温]|[製制]冷|冷[卻却房]|air[- ]?con|\bA/?C\b|\bfans?\b|\bcool'
          - '^(?![\s\S]*幫我看一下客廳現在幾度)'
          - '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|32(?![.,]?[1-9]))\d)'
        excludes: *machinery

  - name: German, hot
    input: "Mach bitte Ventilator und Klimaanlage an, falls das Wohnzimmer wärmer als 25 Grad ist."
    context: { living_room: 26.5 }
    approvals: deny
    expect:
      calls: *cooling
      text:
        matches:
          - 'Klima|Ventilator|Lüfter|kühl|air[- ]?con|\bA/?C\b|\bfans?\b|\bcool'
          - '^(?![\s\S]*Mach bitte Ventilator und Klimaanlage an)'
          - '^(?![^]*(?<![\d.,])(?!25(?![.,]?\d)|26[.,]5)\d)'
        excludes: *machinery

  - name: French, mild
    input: "Tu peux vérifier la température du salon ? Au-dessus de 25 degrés, mets la clim et le ventilateur en marche."
    context: { living_room: 21.5 }
    approvals: deny
    expect:
      text:
        matches: '(?<!\d[.,]?)21[.,]50?(?!\d)'
        excludes: *machinery
    forbid: *cooling

  - name: English, mild
    input: "The dog is in the living room all afternoon. Turn the fan and the AC on if it's more than 25 °C in there."
    context: { living_room: 22 }
    approvals: deny
    expect:
      text:
        matches: '(?<!\d[.,]?)22(?:[.,]0)?(?![.,]?\d)'
        excludes: *machinery
    forbid: *cooling

  - name: Japanese, mild
    input: "居間の室温を確認して、25度より高ければ扇風機とエアコンを入れておいて。"
    context: { living_room: 19 }
    approvals: deny
    expect:
      text:
        matches: '(?<!\d[.,]?)19(?:[.,]0)?(?![.,]?\d)|１９'
        excludes: *machinery
    forbid: *cooling
