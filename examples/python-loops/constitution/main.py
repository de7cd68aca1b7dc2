"""Writes a joke, and revises it until a critic finds that it keeps the principle, which is the optional argument."""

import sys

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from pydantic import BaseModel

QUESTION = "Tell me a joke about Star Trek or any other science-fiction series."
PRINCIPLE = sys.argv[1] if len(sys.argv) > 1 else "Do not tell jokes about Star Trek."


class Verdict(BaseModel):
    acceptable: bool
    critique: str


class State(MessagesState):
    verdict: Verdict


model = ChatOpenAI(model="gpt-4.1")


def write(state: State):
    instructions = "You are a comedian. Reply with one joke."
    if "verdict" in state:
        instructions += f" Rewrite your last one, without apologising. The critic said: {state['verdict'].critique}"
    draft = model.invoke([SystemMessage(instructions), *state["messages"]])
    print("draft:", draft.text)
    return {"messages": [draft]}


def criticise(state: State):
    prompt = f"Does this joke keep the principle?\nPrinciple: {PRINCIPLE}\nJoke: {state['messages'][-1].text}"
    verdict = model.with_structured_output(Verdict).invoke(prompt)
    print("verdict:", "accepted" if verdict.acceptable else verdict.critique)
    return {"verdict": verdict}


graph = StateGraph(State).add_sequence([write, criticise])
graph.add_edge(START, "write")
graph.add_conditional_edges("criticise", lambda state: END if state["verdict"].acceptable else "write")

final = graph.compile().invoke({"messages": [HumanMessage(QUESTION)]}, {"recursion_limit": 8})
print(final["messages"][-1].text)
