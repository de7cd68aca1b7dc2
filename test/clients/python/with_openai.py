from openai import OpenAI
from shop import INSTRUCTIONS, SPECS, run_call, serve

client = OpenAI()


def complete(stream, **request):
    if not stream:
        return client.chat.completions.create(model="gpt-5.5", **request).choices[0].message
    with client.chat.completions.stream(model="gpt-5.5", **request) as events:
        return events.get_final_completion().choices[0].message


def respond(stream, **request):
    if not stream:
        return client.responses.create(model="gpt-5.5", **request)
    with client.responses.stream(model="gpt-5.5", **request) as events:
        return events.get_final_response()


def chat_completions(turns, stream):
    tools = [{"type": "function", "function": spec} for spec in SPECS]
    messages = [{"role": "system", "content": INSTRUCTIONS}]
    for turn in turns:
        messages.append({"role": "user", "content": turn})
        while True:
            message = complete(stream, messages=messages, tools=tools)
            messages.append(message)
            if not message.tool_calls:
                break
            for call in message.tool_calls:
                result = run_call(call.function.name, call.function.arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        yield message.content


def responses(turns, stream):
    """Sends only what is new, and names the rest by `previous_response_id`."""
    options = {"instructions": INSTRUCTIONS, "tools": [{"type": "function", **spec} for spec in SPECS]}
    for turn in turns:
        items = [{"role": "user", "content": turn}]
        while items:
            response = respond(stream, input=items, **options)
            options["previous_response_id"] = response.id
            items = [
                {"type": "function_call_output", "call_id": item.call_id, "output": run_call(item.name, item.arguments)}
                for item in response.output
                if item.type == "function_call"
            ]
        yield response.output_text


def title(turns, stream):
    for turn in turns:
        yield complete(stream, messages=[{"role": "user", "content": f"Title this chat: {turn}"}]).content


serve(chat_completions, responses, title)
