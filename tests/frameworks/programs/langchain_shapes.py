"""LangChain's `create_agent` with its middleware, and the supervisor and swarm packages."""

import shop
from langchain.agents import create_agent, middleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph_supervisor import create_supervisor
from langgraph_supervisor.handoff import create_forward_message_tool
from langgraph_swarm import create_handoff_tool, create_swarm
from pydantic import BaseModel
from shop import ANSWER, FOLLOW_UP, LOOK_UP, NOTES, OFFER, QUESTION, REFUND, SECOND_ANSWER, as_json, call, shape

TOOLS = [tool(shop.get_order), tool(shop.refund)]


class Resolution(BaseModel):
    order_id: str
    refunded: bool
    message: str


def model(*answers):
    return ChatOpenAI(model="gpt-4o", default_headers=shop.scripted(*answers))


def agent(*answers, tools=TOOLS, prompt=shop.SUPPORT, **options):
    return create_agent(model(*answers), tools, system_prompt=prompt, **options)


def output(graph, question=QUESTION):
    state = graph.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": "1"}})
    if state.get("structured_response"):
        return state["structured_response"].model_dump()
    return state["messages"][-1].content


def chat(graph, *questions):
    return [output(graph, question) for question in questions]


@shape
def tool_loop():
    return output(agent(LOOK_UP, REFUND, ANSWER))


@shape
def structured_by_named_tool():
    return output(agent(LOOK_UP, call("Resolution", **shop.RESOLUTION), response_format=ToolStrategy(Resolution)))


@shape
def structured_native():
    return output(agent(LOOK_UP, as_json(**shop.RESOLUTION), response_format=ProviderStrategy(Resolution)))


@shape
def retries():
    fallback = middleware.ModelFallbackMiddleware(model(ANSWER))
    return output(agent(LOOK_UP, {"status": 400}, middleware=[fallback]))


@shape
def summarised_history():
    summariser = model(shop.SUMMARY, f"{shop.SUMMARY} Nothing else is open.", "The refund is done.")
    summarise = middleware.SummarizationMiddleware(summariser, trigger=("messages", 5), keep=("messages", 2))
    graph = agent(LOOK_UP, OFFER, REFUND, ANSWER, SECOND_ANSWER, middleware=[summarise], checkpointer=InMemorySaver())
    return chat(graph, QUESTION, "Yes", FOLLOW_UP)


@shape
def summary_within_a_turn():
    summarise = middleware.SummarizationMiddleware(model(shop.SUMMARY), trigger=("messages", 5), keep=("messages", 2))
    return output(agent(LOOK_UP, REFUND, ANSWER, middleware=[summarise]))


@shape
def tool_selector():
    choice = as_json(tools=["get_order", "refund"])
    selector = middleware.LLMToolSelectorMiddleware(model=model(choice, choice, choice))
    return output(agent(LOOK_UP, REFUND, ANSWER, middleware=[selector]))


def supervised(*answers, **options):
    researcher = agent(LOOK_UP, NOTES, tools=TOOLS[:1], prompt=shop.RESEARCHER, name="researcher")
    refunds = agent(REFUND, "The refund has been issued.", tools=TOOLS[1:], prompt=shop.REFUNDS, name="refunds")
    llm = model(call("transfer_to_researcher"), call("transfer_to_refunds"), *answers)
    graph = create_supervisor([researcher, refunds], model=llm, prompt="You manage two agents.", **options)
    return graph.compile(checkpointer=InMemorySaver())


@shape
def supervisor():
    return output(supervised(ANSWER))


@shape
def supervisor_with_full_history():
    return chat(supervised(ANSWER, SECOND_ANSWER, output_mode="full_history"), QUESTION, FOLLOW_UP)


@shape
def supervisor_without_handoff_messages():
    return output(supervised(ANSWER, add_handoff_messages=False, add_handoff_back_messages=False))


@shape
def handoff_and_back():
    to_refunds = create_handoff_tool(agent_name="refunds")
    to_triage = create_handoff_tool(agent_name="triage")
    triage = agent(call("transfer_to_refunds"), SECOND_ANSWER, tools=[to_refunds], prompt=shop.TRIAGE, name="triage")
    answers = (REFUND, ANSWER, call("transfer_to_triage"))
    refunds = agent(*answers, tools=[*TOOLS, to_triage], prompt=shop.REFUNDS, name="refunds")
    swarm = create_swarm([triage, refunds], default_active_agent="triage")
    return chat(swarm.compile(checkpointer=InMemorySaver()), QUESTION, FOLLOW_UP)


@shape
def session():
    graph = agent(LOOK_UP, OFFER, REFUND, ANSWER, SECOND_ANSWER, checkpointer=InMemorySaver())
    return chat(graph, QUESTION, "Yes", FOLLOW_UP)


@shape
def structured_by_named_tool_over_turns():
    answers = (call("Resolution", **shop.RESOLUTION | {"message": text}) for text in (ANSWER, SECOND_ANSWER))
    graph = agent(*answers, response_format=ToolStrategy(Resolution), checkpointer=InMemorySaver())
    return chat(graph, QUESTION, FOLLOW_UP)


@shape
def output_guard_plain():
    guard = model("SAFE")

    @middleware.after_agent
    def screen(state, runtime):
        guard.invoke(f"Evaluate if this response is safe. Say SAFE or UNSAFE.\nResponse: {state['messages'][-1].text}")

    return output(agent(LOOK_UP, ANSWER, middleware=[screen]))


@shape(agents={"research": NOTES})
def agent_as_tool():
    researcher = agent(LOOK_UP, NOTES, tools=TOOLS[:1], prompt=shop.RESEARCHER)

    @tool
    def research(query: str) -> str:
        """Find the facts about an order."""
        return output(researcher, query)

    return output(agent(call("research", query="Look into A17"), ANSWER, tools=[research]))


@shape
def trimmed_history():
    clear = middleware.ContextEditingMiddleware(edits=[middleware.ClearToolUsesEdit(trigger=1, keep=1)])
    graph = agent(LOOK_UP, OFFER, REFUND, ANSWER, SECOND_ANSWER, middleware=[clear], checkpointer=InMemorySaver())
    return chat(graph, QUESTION, "Yes", FOLLOW_UP)


@shape
def emulated_tool():
    emulator = middleware.LLMToolEmulator(model=model("Order A17: one lamp, delivered on 3 May."))
    return output(agent(LOOK_UP, ANSWER, middleware=[emulator]))


@shape(is_computed=True)
def supervisor_that_forwards():
    forward = create_forward_message_tool("supervisor")
    return output(supervised(call("forward_message", from_agent="researcher"), tools=[forward]))


shop.main()
