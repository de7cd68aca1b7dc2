# yaml-language-server: $schema=../../../agent.schema.json
name: python-text-tools
model: anthropic:claude-sonnet-5-5

tools:
  - schemas: ./tools.json

rules:
  - id: count-first
    call: word_count

  - id: count-the-input
    on: word_count
    require: args.text == input
    message: Pass the user's whole message, exactly as it was written.

  - id: then-reverse
    after: word_count
    call: text_revert
    with: { text: trigger.args.text }

  - id: reverse-what-was-counted
    on: text_revert
    require: 'called("word_count", {"text": args.text})'
    scope: run
    message: Call word_count first, and reverse the same text.
