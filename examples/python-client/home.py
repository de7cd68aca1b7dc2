"""An ordinary hand loop. It runs whatever it is sent, and the gateway sends only what the rules allow."""

import json
import sys
from pathlib import Path

from openai import OpenAI

LIVING_ROOM = float(sys.argv[1]) if len(sys.argv) > 1 else 26
TOOLS = json.loads(Path(__file__).with_name("tools.json").read_text(encoding="utf-8"))
FUNCTIONS = {
    "get_home_temperature": lambda: {"living_room": LIVING_ROOM, "bed_room": 24},
    "control_appliance": lambda appliance, status: f"The {appliance} is {status}.",
}

client = OpenAI()  # Reads OPENAI_BASE_URL and OPENAI_API_KEY.
messages = [{"role": "user", "content": "Switch on the air conditioner."}]

while True:
    message = client.chat.completions.create(model="any", messages=messages, tools=TOOLS).choices[0].message
    messages.append(message)
    if not message.tool_calls:
        break
    for call in message.tool_calls:
        print("call:", call.function.name, call.function.arguments)
        result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

print(message.content)
