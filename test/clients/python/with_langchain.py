import tiktoken
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from shop import INSTRUCTIONS, get_order, refund, serve

THREAD = {"configurable": {"thread_id": "1"}}

# OpenAIEmbeddings sends tokens, by a vocabulary that tiktoken would download. This one has a token for each byte.
tiktoken.registry.ENCODINGS["cl100k_base"] = tiktoken.Encoding(
    "bytes", pat_str=r"[\s\S]", mergeable_ranks={bytes([byte]): byte for byte in range(256)}, special_tokens={}
)


def converse(graph, turns, stream):
    for turn in turns:
        question = {"messages": [HumanMessage(turn)]}
        if stream:
            chunks = list(graph.stream(question, THREAD, stream_mode="messages"))
            last_step = chunks[-1][1]["langgraph_step"]
            yield "".join(chunk.text for chunk, about in chunks if about["langgraph_step"] == last_step)
        else:
            yield graph.invoke(question, THREAD)["messages"][-1].text


def shop_agent(model):
    return create_agent(model, [get_order, refund], system_prompt=INSTRUCTIONS, checkpointer=InMemorySaver())


def openai(turns, stream):
    return converse(shop_agent(ChatOpenAI(model="gpt-5.5")), turns, stream)


def anthropic(turns, stream):
    return converse(shop_agent(ChatAnthropic(model="claude-sonnet-5-5")), turns, stream)


def reviser(turns, stream):
    """The second node's prompt ends with the first one's draft."""
    model = ChatOpenAI(model="gpt-5.5")

    def node(instructions):
        return lambda state: {"messages": [model.invoke([SystemMessage(instructions), *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_sequence([("draft", node("Draft a reply.")), ("revise", node("Make your draft more polite."))])
    graph.add_edge(START, "draft")
    return converse(graph.compile(checkpointer=InMemorySaver()), turns, stream)


def embed(texts, _stream):
    return OpenAIEmbeddings().embed_documents(texts)


def count(texts, _stream):
    model = ChatAnthropic(model="claude-sonnet-5-5")
    return (model.get_num_tokens_from_messages([HumanMessage(text)], tools=[get_order]) for text in texts)


serve(openai, anthropic, reviser, embed, count)
