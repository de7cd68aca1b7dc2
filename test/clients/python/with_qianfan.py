import qianfan
from shop import SPECS, run_call, serve


def v1_reply(client, stream, **request):
    response = client.do(stream=stream, **request)
    bodies = [chunk.body for chunk in response] if stream else [response.body]
    call = next((body["function_call"] for body in bodies if "function_call" in body), None)
    return "".join(body["result"] for body in bodies), call


def v1(model, turns, stream):
    client = qianfan.ChatCompletion(model=model)
    messages = []
    for turn in turns:
        messages.append({"role": "user", "content": turn})
        while True:
            text, call = v1_reply(client, stream, messages=messages, functions=SPECS)
            if not call:
                break
            result = run_call(call["name"], call["arguments"])
            messages.append({"role": "assistant", "content": text, "function_call": call})
            messages.append({"role": "function", "name": call["name"], "content": result})
        messages.append({"role": "assistant", "content": text})
        yield text


def v1_functions(turns, stream):
    return v1("ERNIE-3.5-8K", turns, stream)


def v1_text(turns, stream):
    """For this model, the SDK writes the tools into the prompt, and reads calls out of the reply's text."""
    return v1("ERNIE-Functions-8K", turns, stream)


def v2_reply(client, stream, **request):
    response = client.do(model="ernie-5.1", stream=stream, **request)
    if not stream:
        return response["choices"][0]["message"]
    text, calls = "", {}
    for delta in (choice["delta"] for chunk in response for choice in chunk["choices"]):
        text += delta.get("content") or ""
        for piece in delta.get("tool_calls", []):
            if piece["index"] in calls:
                calls[piece["index"]]["function"]["arguments"] += piece["function"]["arguments"]
            else:
                calls[piece["index"]] = piece
    return {"role": "assistant", "content": text, **({"tool_calls": list(calls.values())} if calls else {})}


def v2(turns, stream):
    client = qianfan.ChatCompletion(version="2")
    tools = [{"type": "function", "function": spec} for spec in SPECS]
    messages = []
    for turn in turns:
        messages.append({"role": "user", "content": turn})
        while True:
            message = v2_reply(client, stream, messages=messages, tools=tools)
            messages.append(message)
            if not message.get("tool_calls"):
                break
            for call in message["tool_calls"]:
                result = run_call(call["function"]["name"], call["function"]["arguments"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        yield message["content"]


serve(v1_functions, v1_text, v2)
