from shop import get_order, refund, serve
from smolagents import OpenAIModel, ToolCallingAgent, tool

tools = [tool(get_order), tool(refund)]


def chat(turns, stream):
    agent = ToolCallingAgent(tools=tools, model=OpenAIModel("gpt-4.1"), stream_outputs=stream)
    for turn in turns:
        yield agent.run(turn, reset=False)


serve(chat)
