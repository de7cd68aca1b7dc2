import asyncio

from agents import Agent, Runner, function_tool
from shop import INSTRUCTIONS, get_order, refund, serve

agent = Agent(name="Shop", instructions=INSTRUCTIONS, tools=[function_tool(get_order), function_tool(refund)])
runner = asyncio.Runner()


async def ask(items, stream, **options):
    if not stream:
        result = await Runner.run(agent, items, **options)
        return result, result.final_output
    result = Runner.run_streamed(agent, items, **options)
    events = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
    return result, "".join(event.delta for event in events if event.type == "response.output_text.delta")


def chat(turns, stream):
    history = []
    for turn in turns:
        result, answer = runner.run(ask([*history, {"role": "user", "content": turn}], stream))
        history = result.to_input_list()
        yield answer


def chat_by_id(turns, stream):
    previous = None
    for turn in turns:
        result, answer = runner.run(ask(turn, stream, previous_response_id=previous))
        previous = result.last_response_id
        yield answer


serve(chat, chat_by_id)
