tests:
  - name: a guessed figure
    given:
      - &question { user: 数据库里有多少个 Java 文件？ }
    answer: 大约 20 个。
    expect: { denied: look-it-up }

  - name: the language that was asked for
    given: [*question]
    call: { tool: get_file_num, args: { language: java } }
    expect: allowed

  - name: another language
    given: [*question]
    call: { tool: get_file_num, args: { language: Go } }
    expect: { denied: language-asked-for }

  - name: the figure that was looked up
    given: &looked-up
      - *question
      - { tool: get_file_num, args: { language: Java }, result: { return: "10" } }
    answer: 有 10 个。
    expect: allowed

  - name: another figure
    given: *looked-up
    answer: 有 12 个。
    expect: { denied: true-figure }
