from shop import get_order, refund, serve
from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent, tool

tools = [tool(get_order), tool(refund)]


def chat(turns, stream):
    agent = ToolCallingAgent(tools=tools, model=OpenAIModel("gpt-4.1"), stream_outputs=stream)
    for turn in turns:
        yield agent.run(turn, reset=False)


def code(turns, stream):
    agent = CodeAgent(tools=tools, model=OpenAIModel("gpt-4.1"), stream_outputs=stream)
    return (agent.run(turn, reset=False) for turn in turns)


serve(chat, code)
