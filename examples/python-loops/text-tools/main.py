"""Counts a text's characters, then reverses it. The optional argument is the text."""

import json
import sys
from pathlib import Path

import regex
from anthropic import Anthropic

TOOLS = json.loads(Path(__file__).with_name("tools.json").read_text(encoding="utf-8"))
SYSTEM = "The user's whole message is a text. You MUST call word_count on it FIRST, and only THEN text_revert."


def characters(text):
    return regex.findall(r"\X", text)


FUNCTIONS = {
    "word_count": lambda text: {"character_count": len(characters(text))},
    "text_revert": lambda text: {"reverted_text": "".join(reversed(characters(text)))},
}

client = Anthropic()
messages = [{"role": "user", "content": sys.argv[1] if len(sys.argv) > 1 else "こんにちは世界！"}]
output = {}

for _ in range(6):
    reply = client.messages.create(
        model="claude-haiku-4-5",
        max_tokens=1024,
        system=SYSTEM,
        messages=messages,
        tools=TOOLS,
        extra_body={"temperature": 0},
    )
    if reply.stop_reason != "tool_use":
        break
    results = []
    for block in reply.content:
        if block.type == "tool_use":
            result = FUNCTIONS[block.name](**block.input)
            output.update(result)
            results.append({"type": "tool_result", "tool_use_id": block.id, "content": json.dumps(result)})
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]

if len(output) < 2:
    sys.exit("The model did not call both tools.")
print(json.dumps(output, ensure_ascii=False))
