"""Asks ERNIE how many of a database's source files are written in Go."""

import json
from pathlib import Path

import qianfan

FILES = {"c": 35, "c++": 35, "c/c++": 35, "java": 10, "javascript": 25, "python": 35, "go": 32}
FUNCTIONS = json.loads(Path(__file__).with_name("tools.json").read_text(encoding="utf-8"))


def get_file_num(language):
    return str(FILES.get(language.lower(), 0))


# Signs in with QIANFAN_ACCESS_KEY and QIANFAN_SECRET_KEY.
chat = qianfan.ChatCompletion(model="ERNIE-Functions-8K")
messages = qianfan.Messages()
messages.append("数据库里有多少个文件是用 Go 写的？")

while True:
    reply = chat.do(messages=messages, functions=FUNCTIONS)
    call = reply.get("function_call")
    if not call:
        break
    arguments = json.loads(call["arguments"])
    print("call:", call["name"], arguments)
    messages.append(reply)
    messages.append(json.dumps({"return": get_file_num(**arguments)}), role="function")

print(reply["result"])
