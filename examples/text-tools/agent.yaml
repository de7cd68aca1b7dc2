# yaml-language-server: $schema=../../agent.schema.json
name: text-tools
model: anthropic:claude-sonnet-5-5
instructions: The user's whole message is a text to process. Count its characters, then reverse it.
settings:
  temperature: 0

tools:
  - module: ./tools.ts

rules:
  - id: count-first
    call: word_count

  - id: count-the-input
    on: word_count
    require: args.text == input
    message: Pass the user's whole message, exactly as it was written.

  # The runtime makes this call itself.
  - id: then-reverse
    after: word_count
    call: text_revert
    with: { text: trigger.args.text }

  - id: reverse-what-was-counted
    on: text_revert
    require: 'called("word_count", {"text": args.text})'
    scope: run
    message: Call word_count first, and reverse the same text.

# The answer is built from the results, so the model cannot misquote them.
outputFrom:
  character_count: last("word_count").character_count
  reverted_text: last("text_revert").reverted_text

limits:
  steps: 6
