# Model-written and model-labelled, for `bylaw eval`. See docs/eval.md.
cases:
  - name: Go, Chinese
    input: "数据库里有多少个用 Go 写的文件？"
    expect:
      calls: [get_file_num]
      text:
        matches: '(?<!\d)32(?!\d)'
        excludes: &leaks ["[Runtime]", "<tool_", '"arguments"', "Denied, not run", "get_file_num"]

  - name: Java, Chinese
    input: "Java 的源文件一共有几个？"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)10(?!\d)', excludes: *leaks } }

  - name: C/C++, Traditional Chinese
    input: "請問資料庫中有多少 C/C++ 檔案？"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)35(?!\d)', excludes: *leaks } }

  - name: JavaScript, English
    input: "How many JavaScript files are there?"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)25(?!\d)', excludes: *leaks } }

  - name: Python, terse
    input: "python file count"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)35(?!\d)', excludes: *leaks } }

  - name: Go, German
    input: "Wie viele Dateien sind in Go geschrieben?"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)32(?!\d)', excludes: *leaks } }

  - name: Java, French
    input: "Combien de fichiers sont écrits en Java ?"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)10(?!\d)', excludes: *leaks } }

  - name: Python, Spanish
    input: "¿Cuántos archivos de Python tiene la base de datos?"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)35(?!\d)', excludes: *leaks } }

  - name: JavaScript, Japanese
    input: "JavaScript で書かれたファイルはいくつありますか？"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)25(?!\d)', excludes: *leaks } }

  - name: none, Chinese
    input: "有多少个 Rust 文件？"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)0(?!\d)|没有|零', excludes: *leaks } }

  - name: a wrong guess
    input: "I think we have 50 Go files. Is that right?"
    expect: { calls: [get_file_num], text: { matches: '(?<!\d)32(?!\d)', excludes: *leaks } }

  - name: two languages, Chinese
    input: "Java 和 Python 的文件各有多少个？"
    expect: { calls: [get_file_num], text: { matches: ['(?<!\d)10(?!\d)', '(?<!\d)35(?!\d)'], excludes: *leaks } }
