"""Cools the living room if it is hot. The optional argument is its temperature."""

import json
import sys
from pathlib import Path

from openai import OpenAI

TOOLS = json.loads(Path(__file__).with_name("tools.json").read_text(encoding="utf-8"))
living_room = float(sys.argv[1]) if len(sys.argv) > 1 else 26
appliances = dict.fromkeys(["air_conditioner", "heater", "light", "fan"], "off")


def get_home_temperature():
    return {"living_room": living_room, "bed_room": 24, "dining_room": 23}


def control_appliance(appliance, status):
    appliances[appliance] = status


FUNCTIONS = {"get_home_temperature": get_home_temperature, "control_appliance": control_appliance}

client = OpenAI()
messages = [{"role": "user", "content": "如果客廳超過 25 度，請打開冷氣和電風扇。"}]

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
print("on:", [name for name, status in appliances.items() if status == "on"])
