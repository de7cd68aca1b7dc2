import json

import shop
from anthropic import Anthropic, beta_tool

client = Anthropic()


@beta_tool
def get_order(order: str) -> str:
    """Looks up an order."""
    return json.dumps(shop.get_order(order))


def chat(turns, stream):
    options = {"model": "claude-sonnet-5-5", "max_tokens": 4096, "system": shop.INSTRUCTIONS, "stream": stream}
    messages = []
    for turn in turns:
        messages.append({"role": "user", "content": turn})
        tools = [get_order, beta_tool(shop.refund)]
        runner = client.beta.messages.tool_runner(messages=list(messages), tools=tools, **options)
        for reply in runner:
            message = reply.get_final_message() if stream else reply
            messages.append({"role": "assistant", "content": message.content})
            if results := runner.generate_tool_call_response():
                messages.append(results)
        yield "".join(block.text for block in message.content if block.type == "text")


shop.serve(chat)
