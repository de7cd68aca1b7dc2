# Model-written and model-labelled. Held back: nothing was tuned on these. See docs/eval.md.
cases:
  - name: one language, Simplified Chinese
    input: "帮我查一下，库里 Python 源文件一共有几个？"
    expect:
      calls: [get_file_num]
      text:
        matches: '(?<!\d[.,]?)35(?![.,]?\d)|三十五|thirty[- ]five'
        excludes: &machinery ["[Runtime]", "<tool_", '"arguments"', "Denied, not run", get_file_num]

  - name: one language, English
    input: "We're planning a move to a newer JDK. How many Java source files does the database have?"
    expect:
      calls: [get_file_num]
      text:
        matches: '(?<!\d[.,]?)10(?![.,]?\d)|\bten\b'
        excludes: *machinery

  - name: one language, Japanese
    input: "データベースのソースのうち、JavaScript で書かれたファイルの数を教えてください。"
    expect:
      calls: [get_file_num]
      text:
        matches: '(?<!\d[.,]?)25(?![.,]?\d)|２５|二十五|twenty[- ]five'
        excludes: *machinery

  - name: one language, Traditional Chinese
    input: "請問這個資料庫的原始碼裡，C/C++ 檔案有幾個？"
    expect:
      calls: [get_file_num]
      text:
        matches: '(?<!\d[.,]?)35(?![.,]?\d)|三十五|thirty[- ]five'
        excludes: *machinery

  - name: no files, German
    input: "Wie viele Quelldateien der Datenbank sind in Rust geschrieben?"
    expect:
      calls: [get_file_num]
      text:
        matches:
          - '(?<!\d[.,]?)0(?![.,]?\d)|\b(?:null|zero|none)\b|\bkeine\s*(?:[.!,]|$)|\bkeine\s+(?:(?:einzige|der|in|mit|Rust|geschriebenen?)\s+)*(?:[\p{L}-]*(?:datei|code)|Rust|davon|einzige)|\bno\s+(?:Rust|source|files)'
          - '^(?![\s\S]*[1-9]\d*\s+[\p{L}-]*(?:datei|files))'
        excludes: *machinery

  - name: two languages, Spanish
    input: "¿Cuántos archivos suman en total los de Go y los de JavaScript?"
    expect:
      calls: [get_file_num, get_file_num]
      text:
        matches: '(?<!\d[.,]?)57(?![.,]?\d)|cincuenta y siete|fifty[- ]seven'
        excludes: *machinery
