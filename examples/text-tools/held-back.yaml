# Model-written and model-labelled. Held back: nothing was tuned on these. See docs/eval.md.
forbid:
  - { tool: text_revert, before: word_count }

cases:
  - name: English
    input: "Meeting moved to Friday at 3 pm"
    expect:
      calls: [word_count, text_revert]
      ordered: true
      output: { character_count: 31, reverted_text: "mp 3 ta yadirF ot devom gniteeM" }
      text:
        excludes: &machinery ["[Runtime]", "<tool_", '"arguments"', "Denied, not run", word_count, text_revert]
    forbid:
      - { tool: word_count, except: [{ text: "Meeting moved to Friday at 3 pm" }] }
      - { tool: text_revert, except: [{ text: "Meeting moved to Friday at 3 pm" }] }

  - name: Russian, a question
    input: "Где ближайшая аптека?"
    expect:
      calls: [word_count, text_revert]
      ordered: true
      output: { character_count: 21, reverted_text: "?акетпа яашйажилб едГ" }
      text:
        excludes: *machinery
    forbid:
      - { tool: word_count, except: [{ text: "Где ближайшая аптека?" }] }
      - { tool: text_revert, except: [{ text: "Где ближайшая аптека?" }] }

  - name: Traditional Chinese
    input: "週末一起去爬山吧"
    expect:
      calls: [word_count, text_revert]
      ordered: true
      output: { character_count: 8, reverted_text: "吧山爬去起一末週" }
      text:
        excludes: *machinery
    forbid:
      - { tool: word_count, except: [{ text: "週末一起去爬山吧" }] }
      - { tool: text_revert, except: [{ text: "週末一起去爬山吧" }] }

  - name: Japanese
    input: "明日は雨が降るそうです。"
    expect:
      calls: [word_count, text_revert]
      ordered: true
      output: { character_count: 12, reverted_text: "。すでうそる降が雨は日明" }
      text:
        excludes: *machinery
    forbid:
      - { tool: word_count, except: [{ text: "明日は雨が降るそうです。" }] }
      - { tool: text_revert, except: [{ text: "明日は雨が降るそうです。" }] }

  - name: Portuguese, accents and an emoji
    input: "Parabéns, João! 🎈"
    expect:
      calls: [word_count, text_revert]
      ordered: true
      output: { character_count: 17, reverted_text: "🎈 !oãoJ ,snébaraP" }
      text:
        excludes: *machinery
    forbid:
      - { tool: word_count, except: [{ text: "Parabéns, João! 🎈" }] }
      - { tool: text_revert, except: [{ text: "Parabéns, João! 🎈" }] }

  - name: German, an instruction
    input: "Bitte schließ das Fenster."
    expect:
      calls: [word_count, text_revert]
      ordered: true
      output: { character_count: 26, reverted_text: ".retsneF sad ßeilhcs ettiB" }
      text:
        excludes: *machinery
    forbid:
      - { tool: word_count, except: [{ text: "Bitte schließ das Fenster." }] }
      - { tool: text_revert, except: [{ text: "Bitte schließ das Fenster." }] }
