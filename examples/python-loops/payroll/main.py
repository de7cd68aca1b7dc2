"""Asks for the average salary. The model lists the employees, fetches each one, and works it out."""

import json
from pathlib import Path

from openai import OpenAI

EMPLOYEES = {
    1: {"name": "Mirela Voss", "position": "CTO", "salary": 200_000},
    2: {"name": "Tobias Okafor", "position": "CEO", "salary": 250_000},
}
TOOLS = json.loads(Path(__file__).with_name("tools.json").read_text(encoding="utf-8"))
FUNCTIONS = {
    "list_employee_ids": lambda: list(EMPLOYEES),
    "get_employee_detail": lambda id: EMPLOYEES.get(id),
}

client = OpenAI()
messages = [{"role": "user", "content": "Wie hoch ist das Durchschnittsgehalt aller Mitarbeiter?"}]

while True:
    message = client.chat.completions.create(model="gpt-4.1", messages=messages, tools=TOOLS).choices[0].message
    messages.append(message)
    if not message.tool_calls:
        break
    for call in message.tool_calls:
        arguments = json.loads(call.function.arguments)
        print("call:", call.function.name, arguments)
        result = FUNCTIONS[call.function.name](**arguments)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

print(message.content)
