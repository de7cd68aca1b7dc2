# yaml-language-server: $schema=../../agent.schema.json
name: code-files
model: qianfan-v1:ERNIE-3.5-8K
instructions: 你负责回答有关数据库源代码的问题。请用提问的语言简短作答。

tools:
  - module: ./tools.ts

rules:
  # A guessed figure is never accepted as the answer.
  - id: look-it-up
    call: get_file_num
