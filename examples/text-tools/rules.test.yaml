tests:
  - name: an answer with nothing counted
    given:
      - &input { user: Hello there }
    answer: It has 11 characters.
    expect: { denied: count-first }

  - name: counting the whole message
    given: [*input]
    call: { tool: word_count, args: { text: Hello there } }
    expect: allowed

  - name: counting a part of it
    given: [*input]
    call: { tool: word_count, args: { text: Hello } }
    expect: { denied: count-the-input }

  - name: an answer with nothing reversed
    given:
      - *input
      - &counted { tool: word_count, args: { text: Hello there }, result: { character_count: 11 } }
    answer: It has 11 characters.
    expect: { denied: then-reverse }

  - name: reversing what was counted
    given: [*input, *counted]
    call: { tool: text_revert, args: { text: Hello there } }
    expect: allowed

  - name: reversing what only an earlier run counted
    given: [*input, *counted, *input]
    call: { tool: text_revert, args: { text: Hello there } }
    expect: { denied: reverse-what-was-counted }
