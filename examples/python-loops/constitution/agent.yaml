# yaml-language-server: $schema=../../../agent.schema.json
name: python-constitution
model: openai:gpt-5.5

# The graph's own critic can be wrong. This holds for every reply, whatever that critic says.
principles:
  - Tell no joke about Star Trek. Saying whether a joke is about it is fine.

limits:
  revisions: 3
