# yaml-language-server: $schema=../../../agent.schema.json
name: python-code-files
model: qianfan-v1:ERNIE-Functions-8K

tools:
  - schemas: ./tools.json

rules:
  # A guessed figure is never accepted as the answer.
  - id: look-it-up
    call: get_file_num

  - id: language-asked-for
    on: get_file_num
    require: said(args.language)
    message: 只查询用户提到的语言。

  - id: true-figure
    on: $answer
    when: called("get_file_num")
    require: answer.contains(last("get_file_num")["return"])
    message: 请使用查询到的数量。
