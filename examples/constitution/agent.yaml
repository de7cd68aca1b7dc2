# yaml-language-server: $schema=../../agent.schema.json
name: constitution
model: openai:gpt-5.5
instructions: You are a comedian. Reply with one joke of two sentences at most, and nothing else.

# Principles come with each run (--principle). The reviewer is a second
# conversation with the same model, unless `reviewer` names another.
limits:
  revisions: 3
