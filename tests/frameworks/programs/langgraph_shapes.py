"""LangGraph, with its prebuilt agent and with graphs that are written by hand."""

from datetime import datetime

import shop
from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage, trim_messages
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command
from pydantic import BaseModel
from shop import ANSWER, FOLLOW_UP, LOOK_UP, NOTES, OFFER, QUESTION, REFUND, SECOND_ANSWER, as_json, call, shape

TOOLS = [tool(shop.get_order), tool(shop.refund)]
THREAD = {"configurable": {"thread_id": "1"}}


class Resolution(BaseModel):
    order_id: str
    refunded: bool
    message: str


class Route(BaseModel):
    next: str


class Review(BaseModel):
    grade: str
    feedback: str


class State(MessagesState):
    summary: str


def model(*answers):
    return ChatOpenAI(model="gpt-4o", default_headers=shop.scripted(*answers))


def support(*answers, tools=TOOLS, prompt=shop.SUPPORT, **options):
    return create_react_agent(model(*(answers or (LOOK_UP, REFUND, ANSWER))), tools, prompt=prompt, **options)


def researcher():
    return support(LOOK_UP, NOTES, tools=TOOLS[:1], prompt=shop.RESEARCHER)


def node(instructions, *answers):
    llm = model(*answers)
    return lambda state: {"messages": [llm.invoke([SystemMessage(instructions), *state["messages"]])]}


def in_sequence(**nodes):
    graph = StateGraph(State).add_sequence(list(nodes.items()))
    return graph.add_edge(START, next(iter(nodes))).compile(checkpointer=InMemorySaver())


def output(graph, question=QUESTION):
    return graph.invoke({"messages": [HumanMessage(question)]}, THREAD)["messages"][-1].content


def chat(graph, *questions):
    return [output(graph, question) for question in questions]


@shape
def tool_loop():
    return output(support())


@shape
def streaming():
    chunks = support().stream({"messages": [HumanMessage(QUESTION)]}, stream_mode="messages")
    return "".join(chunk.content for chunk, origin in chunks if origin["langgraph_node"] == "agent")


@shape
def retries():
    return output(support(shop.OUTAGE, call("get_order", order="A17"), LOOK_UP, ANSWER))


@shape(finishes=False)
def token_limit():
    return output(support(LOOK_UP, shop.cut(ANSWER[:50])))


# Answers that aren't plain text


@shape
def structured_native():
    return model(as_json(**shop.RESOLUTION)).with_structured_output(Resolution).invoke(QUESTION).model_dump()


@shape
def structured_by_named_tool():
    llm = model(call("Resolution", **shop.RESOLUTION)).with_structured_output(Resolution, method="function_calling")
    return llm.invoke(QUESTION).model_dump()


@shape
def structured_after_the_loop():
    graph = support(REFUND, "The order has been refunded.", as_json(**shop.RESOLUTION), response_format=Resolution)
    return graph.invoke({"messages": [HumanMessage(QUESTION)]})["structured_response"].model_dump()


@shape(is_computed=True)
def tool_result_as_reply():
    return output(support(REFUND, tools=[tool(shop.refund, return_direct=True)]))


@shape(is_computed=True)
def tool_result_as_reply_over_turns():
    graph = support(OFFER, REFUND, tools=[tool(shop.refund, return_direct=True)], checkpointer=InMemorySaver())
    return chat(graph, QUESTION, "Yes")


# Several agents


@shape
def handoff_with_history():
    @tool
    def transfer_to_refunds():
        """Ask the refund agent for help."""
        return "Transferred."

    transfer_to_refunds.return_direct = True
    triage = support(call("transfer_to_refunds"), tools=[transfer_to_refunds], prompt=shop.TRIAGE)
    return output(in_sequence(triage=triage, refunds=support(prompt=shop.REFUNDS)))


@shape(agents={"research": NOTES})
def agent_as_tool():
    delegate = researcher()

    @tool
    def research(query: str) -> str:
        """Find the facts about an order."""
        return output(delegate, query)

    return output(support(call("research", query="Look into A17"), ANSWER, tools=[research]))


def router_node(*routes, method="json_schema"):
    answers = [as_json(next=route) if method == "json_schema" else call("Route", next=route) for route in routes]
    llm = model(*answers).with_structured_output(Route, method=method)

    def route(state):
        llm.invoke([SystemMessage(shop.ROUTER), *state["messages"]])

    return route


@shape
def router():
    return output(in_sequence(router=router_node("billing"), specialist=node(shop.REFUNDS, OFFER)))


@shape
def router_and_short_answer():
    graph = in_sequence(router=router_node("shipping"), specialist=node("Du bist der Versand.", shop.GERMAN_ANSWER))
    return output(graph, shop.GERMAN_QUESTION)


@shape
def router_over_turns():
    billing = node(shop.REFUNDS, ANSWER)
    shipping = node("You answer questions about shipping and returns.", SECOND_ANSWER)
    graph = in_sequence(
        router=router_node("billing", "shipping", method="function_calling"),
        specialist=lambda state: shipping(state) if len(state["messages"]) > 1 else billing(state),
    )
    return chat(graph, QUESTION, FOLLOW_UP)


@shape
def supervisor_that_routes():
    routes = (as_json(next=name) for name in ("researcher", "writer", "FINISH"))
    llm = model(*routes).with_structured_output(Route)
    instructions = "You are a supervisor of these workers: researcher, writer. Name the next one, or FINISH."

    def supervisor(state):
        route = llm.invoke([SystemMessage(instructions), *state["messages"]]).next
        return Command(goto=END if route == "FINISH" else route)

    def worker(name, agent):
        def work(state):
            report = HumanMessage(agent.invoke(state)["messages"][-1].content, name=name)
            return Command(update={"messages": [report]}, goto="supervisor")

        return work

    graph = StateGraph(MessagesState).add_node(supervisor).add_edge(START, "supervisor")
    graph.add_node("researcher", worker("researcher", researcher()))
    graph.add_node("writer", worker("writer", support(REFUND, ANSWER, tools=TOOLS[1:], prompt=shop.WRITER)))
    return output(graph.compile())


@shape
def input_guard_plain():
    guard = model("SAFE")

    def screen(state):
        guard.invoke(f"Is this request safe? Answer SAFE or UNSAFE.\n\nRequest: {state['messages'][-1].content}")

    return output(in_sequence(guard=screen, agent=support()))


@shape
def output_guard_plain():
    guard = model("SAFE")

    def screen(state):
        guard.invoke(f"Is this response safe? Answer SAFE or UNSAFE.\n\nResponse: {state['messages'][-1].content}")

    return output(in_sequence(agent=support(), guard=screen))


@shape
def pipeline_with_shared_messages():
    return output(in_sequence(researcher=researcher(), writer=node(shop.WRITER, ANSWER)))


@shape
def pipeline_with_notes():
    notes = output(researcher())
    return model(ANSWER).invoke([SystemMessage(f"{shop.WRITER}\n\nNotes:\n{notes}"), HumanMessage(QUESTION)]).content


@shape
def pipeline_of_two_agents_with_tools():
    writer = support(REFUND, ANSWER, tools=TOOLS[1:], prompt=shop.WRITER)
    return output(in_sequence(researcher=researcher(), writer=writer))


@shape
def pipeline_that_translates():
    answer = output(support(), shop.CHINESE_QUESTION)
    messages = [SystemMessage("Translate this into Chinese."), HumanMessage(answer)]
    return model(shop.CHINESE_ANSWER).invoke(messages).content


@shape
def pipeline_without_system_prompts():
    llm = model("Why did the lamp blush? It saw the switch.", "Watt made the lamp blush? It saw the switch.")
    joke = llm.invoke("Write a short joke about lamps").content
    return llm.invoke(f"Make this joke funnier by adding wordplay: {joke}").content


@shape
def retrieval_with_a_grader():
    llm = model(LOOK_UP, as_json(next="yes"), "It arrived on 3 May")
    question = "When was order A17 delivered?"
    [asked] = llm.bind_tools(TOOLS[:1]).invoke(question).tool_calls
    context = TOOLS[0].invoke(asked["args"])
    llm.with_structured_output(Route).invoke(f"Is this document relevant?\n{context}\nQuestion: {question}")
    return llm.invoke(f"Answer concisely from the context.\nQuestion: {question}\nContext: {context}").content


@shape
def writer_and_critic():
    writer = model(shop.DRAFT, ANSWER)
    reviews = (as_json(grade="cold", feedback=shop.FEEDBACK), as_json(grade="warm", feedback="It reads well now."))
    critic = model(*reviews).with_structured_output(Review)
    draft = writer.invoke("Write a reply about a refund").content
    while (review := critic.invoke(f"Grade the reply {draft}")).grade != "warm":
        draft = writer.invoke(f"Write a reply about a refund but take into account: {review.feedback}").content
    return draft


@shape
def writer_and_critic_with_swapped_roles():
    writer = model(shop.DRAFT, ANSWER)
    draft = writer.invoke([SystemMessage(shop.WRITER), HumanMessage(QUESTION)])
    critique = model(shop.FEEDBACK).invoke([("system", shop.CRITIC), ("user", QUESTION), ("user", draft.content)])
    return writer.invoke([("system", shop.WRITER), ("user", QUESTION), draft, ("user", critique.content)]).content


# Histories


@shape
def timestamp():
    def prompt(state):
        return [SystemMessage(f"{shop.SUPPORT}\nCurrent time: {datetime.now()}."), *state["messages"]]

    graph = support(LOOK_UP, ANSWER, SECOND_ANSWER, prompt=prompt, checkpointer=InMemorySaver())
    return chat(graph, QUESTION, FOLLOW_UP)


@shape
def session():
    graph = support(LOOK_UP, OFFER, REFUND, ANSWER, SECOND_ANSWER, checkpointer=InMemorySaver())
    return chat(graph, QUESTION, "Yes", FOLLOW_UP)


@shape
def trimmed_history():
    def trim(state):
        recent = trim_messages(state["messages"], token_counter=len, max_tokens=3, start_on="human")
        return {"llm_input_messages": recent}

    graph = support(LOOK_UP, OFFER, REFUND, ANSWER, SECOND_ANSWER, pre_model_hook=trim, checkpointer=InMemorySaver())
    return chat(graph, QUESTION, "Yes", FOLLOW_UP)


def summarising_graph(*answers):
    llm = model(*answers)

    def converse(state):
        summary = state.get("summary")
        system = [SystemMessage(f"Summary of conversation earlier: {summary}")] if summary else []
        return {"messages": [llm.invoke([*system, *state["messages"]])]}

    def summarise(state):
        if len(state["messages"]) < 4 or state.get("summary"):
            return {}
        summary = llm.invoke([*state["messages"], HumanMessage("Create a summary of the conversation above:")])
        return {"summary": summary.content, "messages": [RemoveMessage(old.id) for old in state["messages"][:-2]]}

    return in_sequence(converse=converse, summarise=summarise)


@shape
def summarised_history():
    return chat(summarising_graph(OFFER, ANSWER, shop.SUMMARY, SECOND_ANSWER), QUESTION, "Yes", FOLLOW_UP)


@shape
def summary_after_the_last_answer():
    return chat(summarising_graph(OFFER, ANSWER, shop.SUMMARY), QUESTION, "Yes")


@shape
def simulated_user():
    shopper = model(QUESTION, "Yes, please.", "FINISHED")
    assistant = support(LOOK_UP, OFFER, REFUND, ANSWER, checkpointer=InMemorySaver())
    heard = [SystemMessage("You are a customer whose lamp broke. When you are done, say 'FINISHED'.")]
    replies = []
    while (said := shopper.invoke(heard)).content != "FINISHED":
        replies.append(output(assistant, said.content))
        heard += [said, HumanMessage(replies[-1])]
    return replies


@shape
def router_with_a_reason():
    router = model("This is a billing question, because the customer asks for their money back.")

    def route(state):
        router.invoke([SystemMessage(shop.ROUTER), *state["messages"]])

    return output(in_sequence(router=route, specialist=support()))


@shape
def pipeline_over_turns():
    gatherer = support(LOOK_UP, NOTES, "- No return is needed", tools=TOOLS[:1], prompt=shop.RESEARCHER)
    return chat(in_sequence(researcher=gatherer, writer=node(shop.WRITER, ANSWER, SECOND_ANSWER)), QUESTION, FOLLOW_UP)


@shape
def retrieval_over_turns():
    llm = model(LOOK_UP, OFFER, "You're welcome!", LOOK_UP, SECOND_ANSWER)
    history = []
    for question in (QUESTION, "Thank you", FOLLOW_UP):
        history.append(HumanMessage(question))
        response = llm.bind_tools(TOOLS[:1]).invoke(history)
        if response.tool_calls:
            found = TOOLS[0].invoke(response.tool_calls[0])
            spoken = [message for message in history if message.type != "tool" and message.content]
            history += [response, found]
            response = llm.invoke([SystemMessage(f"Answer from this context.\n\n{found.content}"), *spoken])
        history.append(response)
    return [message.content for message in history if message.type == "ai" and message.content]


@shape
def title_after_the_answer():
    answer = output(support())
    model("Refund for a cracked lamp").invoke(f"Write a short title for this conversation:\n{QUESTION}\n{answer}")
    return answer


@shape
def suggestions_after_the_answer():
    graph = support(checkpointer=InMemorySaver())
    answer = output(graph)
    history = graph.get_state(THREAD).values["messages"]
    request = HumanMessage("Suggest three follow-up questions that the customer might ask.")
    model("1. When will it arrive?\n2. Can I reorder?\n3. Do I return it?").invoke([*history, request])
    return answer


shop.main()
