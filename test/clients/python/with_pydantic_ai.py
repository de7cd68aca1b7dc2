import shop
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry


class Reply(BaseModel):
    text: str


def get_order(order: str) -> dict:
    """Looks up an order."""
    try:
        return shop.get_order(order)
    except LookupError as error:  # Any other exception ends the run.
        raise ModelRetry(str(error)) from error


def converse(model, output_type, turns, stream):
    agent = Agent(model, instructions=shop.INSTRUCTIONS, tools=[get_order, shop.refund], output_type=output_type)
    history = []
    for turn in turns:
        if stream:
            result = agent.run_stream_sync(turn, message_history=history)
            yield result.get_output()
        else:
            result = agent.run_sync(turn, message_history=history)
            yield result.output
        history = result.all_messages()


def chat(turns, stream):
    return converse("openai:gpt-5.5", str, turns, stream)


def chat_completions(turns, stream):
    return converse("openai-chat:gpt-5.5", str, turns, stream)


def typed(turns, stream):
    return (reply.text for reply in converse("openai:gpt-5.5", Reply, turns, stream))


shop.serve(chat, chat_completions, typed)
