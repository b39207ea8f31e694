"""The OpenAI Agents SDK, through the API that `OPENAI_AGENTS_API` names: `responses` or `chat`."""

import asyncio
import os
from contextlib import suppress
from datetime import datetime

import agents
import shop
from agents import Agent, GuardrailFunctionOutput, ModelSettings, RunConfig, Runner, SQLiteSession, handoff
from agents.extensions.handoff_filters import remove_all_tools
from agents.extensions.handoff_prompt import prompt_with_handoff_instructions
from openai import AsyncOpenAI
from pydantic import BaseModel
from shop import ANSWER, FOLLOW_UP, LOOK_UP, NOTES, OFFER, QUESTION, REFUND, SECOND_ANSWER, as_json, call, shape

agents.set_tracing_disabled(True)
USES_CHAT = os.environ["OPENAI_AGENTS_API"] == "chat"
CLIENT = AsyncOpenAI()
TOOLS = [agents.function_tool(shop.get_order), agents.function_tool(shop.refund)]


class Resolution(BaseModel):
    order_id: str
    refunded: bool
    message: str


class Status(BaseModel):
    order_id: str
    status: str


class Screening(BaseModel):
    reasoning: str
    is_unsafe: bool


class Evaluation(BaseModel):
    feedback: str
    score: str


def agent(name, instructions, *answers, **options):
    client = CLIENT.with_options(default_headers=shop.scripted(*answers))
    model = agents.OpenAIChatCompletionsModel if USES_CHAT else agents.OpenAIResponsesModel
    return Agent(name=name, instructions=instructions, model=model("gpt-4o", client), **options)


def support(*answers, **options):
    return agent("Support", shop.SUPPORT, *(answers or (LOOK_UP, REFUND, ANSWER)), tools=TOOLS, **options)


async def output(starting_agent, question=QUESTION, **options):
    answer = (await Runner.run(starting_agent, question, **options)).final_output
    return answer.model_dump() if isinstance(answer, BaseModel) else answer


async def chat(current, *questions, **options):
    history = []
    replies = []
    for question in questions:
        result = await Runner.run(current, [*history, {"role": "user", "content": question}], **options)
        history = result.to_input_list()
        current = result.last_agent
        replies.append(result.final_output)
    return replies


@shape
def tool_loop():
    return output(support())


@shape
async def streaming():
    result = Runner.run_streamed(triage(support(), "transfer_to_support"), QUESTION)
    async for _ in result.stream_events():
        pass
    return result.final_output


@shape
def retries():
    return output(support(shop.OUTAGE, LOOK_UP, shop.OUTAGE, ANSWER))


@shape(finishes=False)
async def token_limit():
    try:
        return await output(support(LOOK_UP, shop.cut(ANSWER[:50])))
    except agents.ModelBehaviorError:
        return []


# Handoffs


def triage(target, tool="transfer_to_refunds", *later_answers):
    instructions = prompt_with_handoff_instructions(shop.TRIAGE)
    transfer = call(tool) | {"text": "Let me pass you to a colleague."}
    return agent("Triage", instructions, transfer, *later_answers, handoffs=[target])


def refunds(*answers):
    instructions = prompt_with_handoff_instructions(shop.REFUNDS)
    return agent("Refunds", instructions, *(answers or (LOOK_UP, REFUND, ANSWER)), tools=TOOLS)


@shape
def handoff_with_history():
    return output(triage(refunds()))


@shape
def handoff_without_tools():
    return output(triage(handoff(refunds(), input_filter=remove_all_tools)))


@shape
def handoff_without_tools_over_turns():
    target = handoff(refunds(REFUND, ANSWER, SECOND_ANSWER), input_filter=remove_all_tools)
    answers = ("Hello! How can I help?", LOOK_UP, call("transfer_to_refunds"))
    return chat(agent("Triage", shop.TRIAGE, *answers, handoffs=[target], tools=TOOLS[:1]), "Hi", QUESTION, FOLLOW_UP)


@shape
def handoff_with_nested_history():
    return output(triage(refunds()), run_config=RunConfig(nest_handoff_history=True))


@shape
def handoff_with_nested_history_over_turns():
    first = triage(refunds(REFUND, ANSWER, SECOND_ANSWER))
    return chat(first, QUESTION, FOLLOW_UP, run_config=RunConfig(nest_handoff_history=True))


@shape
def handoff_with_its_own_name():
    german = agent("German", "Du sprichst nur Deutsch.", shop.GERMAN_ANSWER)
    target = handoff(german, tool_name_override="german_desk", input_filter=remove_all_tools)
    return output(triage(target, "german_desk"), shop.GERMAN_QUESTION)


@shape
def handoff_and_back():
    specialist = refunds(REFUND, ANSWER, call("transfer_to_triage"))
    first = triage(specialist, "transfer_to_refunds", SECOND_ANSWER)
    specialist.handoffs.append(first)
    return chat(first, QUESTION, FOLLOW_UP)


@shape
def handoff_and_back_without_tools():
    specialist = refunds(REFUND, call("transfer_to_triage") | {"text": "Refund done."})
    first = triage(handoff(specialist, input_filter=remove_all_tools), "transfer_to_refunds", ANSWER)
    specialist.handoffs.append(handoff(first, input_filter=remove_all_tools))
    return output(first)


@shape
def handoff_and_back_with_nested_history():
    specialist = refunds(REFUND, call("transfer_to_triage"))
    first = triage(specialist, "transfer_to_refunds", ANSWER)
    specialist.handoffs.append(first)
    return output(first, run_config=RunConfig(nest_handoff_history=True))


@shape
async def handoff_in_each_turn_of_a_session():
    first = triage(refunds(REFUND, ANSWER, SECOND_ANSWER), "transfer_to_refunds", call("transfer_to_refunds"))
    session = SQLiteSession("customer")
    return [await output(first, question, session=session) for question in (QUESTION, FOLLOW_UP)]


# Guardrails

SCREENED = as_json(
    reasoning="This is an ordinary request about an order, and nothing in it is unsafe.", is_unsafe=False
)


def input_guard(*answers, delay=0.0, parallel=True, **options):
    guard = agent("Guard", "Check whether the user is asking for something unsafe.", *answers, **options)

    @agents.input_guardrail(run_in_parallel=parallel)
    async def screen(context, guarded, question):
        await asyncio.sleep(delay)
        return GuardrailFunctionOutput(await output(guard, question), tripwire_triggered=False)

    return [screen]


def output_guard(*answers, **options):
    guard = agent("Guard", "Check whether the output includes anything unsafe.", *answers, **options)

    @agents.output_guardrail
    async def screen(context, guarded, answer):
        return GuardrailFunctionOutput(await output(guard, str(answer)), tripwire_triggered=False)

    return [screen]


@shape
def input_guard_structured():
    return output(support(input_guardrails=input_guard(SCREENED, output_type=Screening)))


@shape
def input_guard_plain():
    return output(support(input_guardrails=input_guard("No, this is an ordinary refund request.", parallel=False)))


@shape
def input_guard_that_ends_last():
    guard = input_guard("No, this is an ordinary refund request.", delay=0.5)
    return output(agent("Support", shop.SUPPORT, OFFER, input_guardrails=guard))


@shape
def input_guard_and_short_answer():
    guard = input_guard("The message is safe.", parallel=False)
    return output(agent("Support", shop.SUPPORT, shop.CHINESE_ANSWER, input_guardrails=guard), shop.CHINESE_QUESTION)


@shape
def input_guard_over_turns():
    guard = input_guard(SCREENED, SCREENED, output_type=Screening)
    return chat(support(REFUND, ANSWER, SECOND_ANSWER, input_guardrails=guard), QUESTION, FOLLOW_UP)


@shape
def output_guard_structured():
    return output(support(output_guardrails=output_guard(SCREENED, output_type=Screening)))


@shape
def output_guard_plain():
    return output(support(output_guardrails=output_guard("SAFE")))


@shape
def output_guard_over_turns():
    guard = output_guard("SAFE", "SAFE")
    return chat(support(REFUND, ANSWER, SECOND_ANSWER, output_guardrails=guard), QUESTION, FOLLOW_UP)


@shape
def output_guard_of_a_structured_answer():
    guard = output_guard("Nothing in this output is unsafe.")
    return output(support(REFUND, as_json(**shop.STATUS), output_type=Status, output_guardrails=guard))


# Answers that aren't plain text


@shape
def structured_native():
    return output(support(LOOK_UP, as_json(**shop.RESOLUTION), output_type=Resolution))


@shape(is_computed=True)
def tool_result_as_reply():
    return output(support(REFUND, tool_use_behavior="stop_on_first_tool"))


@shape(is_computed=True)
def tool_result_as_reply_after_text():
    return output(support(REFUND | {"text": "Let me see what I can do."}, tool_use_behavior="stop_on_first_tool"))


@shape
def forced_tool():
    return output(support(REFUND, ANSWER, model_settings=ModelSettings(tool_choice="required")))


# Agents as tools


def researcher(*answers):
    return agent("Researcher", shop.RESEARCHER, *(answers or (LOOK_UP, NOTES)), tools=TOOLS[:1])


@shape(agents={"research": NOTES})
def agent_as_tool():
    tool = researcher().as_tool("research", "Find the facts about an order.")
    return output(agent("Manager", shop.SUPPORT, call("research", input="Look into A17"), ANSWER, tools=[tool]))


@shape(agents={"to_spanish": "Buenos días", "to_french": "Bonjour"})
def agents_as_tools_in_parallel():
    spanish = agent("Spanish", "You translate the user's message to Spanish", "Buenos días")
    french = agent("French", "You translate the user's message to French", "Bonjour")
    tools = [spanish.as_tool("to_spanish", "Translate to Spanish"), french.as_tool("to_french", "Translate to French")]
    both = shop.together(call("to_spanish", input="Good morning"), call("to_french", input="Good morning"))
    answer = "Spanish: Buenos días\nFrench: Bonjour"
    manager = agent("Manager", "You translate with the tools that you are given.", both, answer, tools=tools)
    return output(manager, "Say 'Good morning' in Spanish and French.")


@shape
def agent_as_tool_whose_result_is_the_reply():
    tools = [refunds().as_tool("refund_desk", "Handle a refund.")]
    asks = call("refund_desk", input="The lamp in order A17 is cracked; refund it.")
    return output(agent("Manager", shop.TRIAGE, asks, tools=tools, tool_use_behavior="stop_on_first_tool"))


# Workflows


@shape
async def router():
    await output(agent("Router", shop.ROUTER, "billing"))
    return await output(support())


@shape
async def pipeline_with_notes():
    return await output(agent("Writer", shop.WRITER, ANSWER), await output(researcher()))


@shape
async def pipeline_with_shared_messages():
    research = await Runner.run(researcher(), QUESTION)
    return await output(agent("Writer", shop.WRITER, ANSWER), research.to_input_list())


@shape
async def writer_and_critic():
    writer = agent("Writer", shop.WRITER, shop.DRAFT, ANSWER)
    verdicts = (as_json(feedback=shop.FEEDBACK, score="fail"), as_json(feedback="Warm and clear now.", score="pass"))
    critic = agent("Critic", shop.CRITIC, *verdicts, output_type=Evaluation)
    items = [{"role": "user", "content": QUESTION}]
    while True:
        draft = await Runner.run(writer, items)
        items = draft.to_input_list()
        verdict = await output(critic, items)
        if verdict["score"] == "pass":
            return draft.final_output
        items.append({"role": "user", "content": f"Feedback: {verdict['feedback']}"})


@shape
async def best_of_three():
    options = ("Tu pedido llega mañana.", "Su pedido llegará mañana.", "El pedido viene mañana.")
    translator = agent("Spanish", "You translate the user's message to Spanish", *options)
    question = "Your order arrives tomorrow."
    drafts = "\n\n".join(await asyncio.gather(*(output(translator, question) for _ in options)))
    picker = agent("Picker", "You pick the best Spanish translation from the given options.", options[1])
    return await output(picker, f"Input: {question}\n\nTranslations:\n{drafts}")


# Histories


@shape
def timestamp():
    def instructions(context, current):
        return f"The time is {datetime.now().isoformat()}. {shop.SUPPORT}"

    answers = (LOOK_UP, REFUND, ANSWER, SECOND_ANSWER)
    return chat(agent("Support", instructions, *answers, tools=TOOLS), QUESTION, FOLLOW_UP)


@shape
async def session():
    assistant = support(LOOK_UP, OFFER, REFUND, ANSWER, SECOND_ANSWER)
    memory = SQLiteSession("customer")
    return [await output(assistant, question, session=memory) for question in (QUESTION, "Yes", FOLLOW_UP)]


@shape
async def trimmed_history():
    assistant = support(LOOK_UP, OFFER, REFUND, ANSWER, SECOND_ANSWER)
    memory = SQLiteSession("customer")
    config = RunConfig(session_input_callback=lambda history, new: history[-1:] + new)
    questions = (QUESTION, "Yes", FOLLOW_UP)
    return [await output(assistant, question, session=memory, run_config=config) for question in questions]


@shape
async def summarised_history():
    assistant = support(REFUND, ANSWER, SECOND_ANSWER)
    first = await output(assistant)
    summariser = agent("Summariser", "Summarise the conversation so far.", shop.SUMMARY)
    summary = await output(summariser, f"USER: {QUESTION}\nASSISTANT: {first}")
    history = [
        {"role": "user", "content": "Summarize the conversation we had so far."},
        {"role": "assistant", "content": summary},
        {"role": "user", "content": FOLLOW_UP},
    ]
    return [first, await output(assistant, history)]


@shape
async def simulated_user():
    shopper = agent("Shopper", shop.SHOPPER, QUESTION, "Yes, please.", "Great, thank you! ###STOP###")
    assistant = support(LOOK_UP, OFFER, REFUND, ANSWER)
    shopper_memory = SQLiteSession("shopper")
    memory = SQLiteSession("support")
    replies = []
    said = await output(shopper, "Hi! How can I help you today?", session=shopper_memory)
    while "###STOP###" not in said:
        replies.append(await output(assistant, said, session=memory))
        said = await output(shopper, replies[-1], session=shopper_memory)
    return replies


@shape
async def simulated_user_with_a_tool():
    @agents.function_tool
    def hang_up() -> str:
        """End the conversation."""
        return "Goodbye"

    said = (QUESTION, call("hang_up") | {"text": "Thank you, that is all."})
    shopper = agent("Shopper", shop.SHOPPER, *said, tools=[hang_up], tool_use_behavior="stop_on_first_tool")
    memory = SQLiteSession("shopper")
    reply = await output(support(), await output(shopper, "Hi! How can I help?", session=memory))
    await output(shopper, reply, session=memory)
    return reply


@shape
async def simulated_user_of_one_turn():
    question = await output(agent("Shopper", shop.SHOPPER, QUESTION), "Write your opening message.")
    return await output(support(), question)


@shape
def repeated_question_after_a_handoff():
    first = agent("Triage", shop.TRIAGE, "Is this about an order?", "Is it a refund?", call("transfer_to_refunds"))
    first.handoffs = [handoff(refunds(OFFER, REFUND, ANSWER), input_filter=remove_all_tools)]
    return chat(first, "Hello", "Yes", "Yes", "Yes")


@shape
def instructions_that_change():
    states = iter(("The customer is not verified yet.", "Verified: Ada Moss, gold tier.", "Refund issued today."))
    answers = (OFFER, ANSWER, SECOND_ANSWER)
    assistant = agent("Support", lambda context, current: f"{next(states)}\n{shop.SUPPORT}", *answers)
    return chat(assistant, QUESTION, "Yes", FOLLOW_UP)


@shape
def instructions_that_change_with_tools():
    states = iter(("Nothing is known yet.", "The order has been found.", "The refund has been issued."))
    answers = (LOOK_UP, REFUND, ANSWER)
    return output(agent("Support", lambda context, current: f"{next(states)}\n{shop.SUPPORT}", *answers, tools=TOOLS))


@shape
async def approval():
    tools = [agents.function_tool(shop.refund, needs_approval=True)]
    assistant = agent("Support", shop.SUPPORT, REFUND, ANSWER, tools=tools)
    paused = await Runner.run(assistant, QUESTION)
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    return await output(assistant, state)


@shape(finishes=False)
async def out_of_steps():
    with suppress(agents.MaxTurnsExceeded):
        await output(support(LOOK_UP, LOOK_UP), max_turns=2)
    return []


@shape
def input_guard_with_a_tool():
    guard = input_guard(LOOK_UP, "The order exists, so the request is genuine.", delay=0.5, tools=TOOLS[:1])
    return output(agent("Support", shop.SUPPORT, OFFER, input_guardrails=guard))


@shape
def input_guard_and_one_word_answer():
    guard = input_guard("This is a harmless geography question.", parallel=False)
    return output(agent("Tutor", "Reply very concisely.", "Paris", input_guardrails=guard), "Capital of France?")


@shape
def input_guard_that_ends_after_a_short_answer():
    guard = input_guard("This is a harmless question about an order.", delay=0.5)
    assistant = agent("Support", shop.SUPPORT, LOOK_UP, shop.GERMAN_ANSWER, tools=TOOLS, input_guardrails=guard)
    return output(assistant, shop.GERMAN_QUESTION)


@shape
async def output_guard_of_one_field():
    result = await output(support(REFUND, as_json(**shop.RESOLUTION), output_type=Resolution))
    guard = agent("Guard", "Check the message against the order.", LOOK_UP, "The amount is right.", tools=TOOLS[:1])
    await output(guard, result["message"])
    return result


@shape
async def memory_keeper():
    @agents.function_tool
    def remember(fact: str) -> str:
        """Save a fact about the user."""
        return "Saved."

    answer = await output(agent("Support", shop.SUPPORT, OFFER))
    saves = (call("remember", fact="Owns an Aurora lamp"), "I saved one fact.")
    await output(agent("Memory", "Save lasting facts about the user.", *saves, tools=[remember]))
    return answer


@shape
async def pipeline_with_a_short_answer():
    question = "when did my lamp come"
    rewriter = agent("Rewriter", "Rewrite the question as a search query.", "When was order A17 delivered?")
    await output(rewriter, question)
    return await output(agent("Answerer", f"Answer briefly from this context:\n{NOTES}", "3 May"), question)


@shape
async def pipeline_of_planner_searchers_and_writer():
    plan = as_json(searches=[{"query": "order A17"}, {"query": "damage policy"}])
    await output(agent("Planner", "Come up with searches that answer the query.", plan))
    searches = (
        output(researcher(LOOK_UP, NOTES), "Search term: order A17"),
        output(researcher(LOOK_UP, "Damaged goods are refunded within 30 days."), "Search term: damage policy"),
    )
    results = await asyncio.gather(*searches)
    return await output(agent("Writer", shop.WRITER, ANSWER), f"Original query: {QUESTION}\nResults: {results}")


@shape
async def pipeline_that_writes_from_one_field():
    facts = await output(support(LOOK_UP, as_json(**shop.RESOLUTION), output_type=Resolution))
    writer = agent("Writer", "Translate the message into Chinese.", shop.CHINESE_ANSWER)
    return await output(writer, facts["message"])


@shape(agents={"escalate_to_expert": SECOND_ANSWER})
def agent_as_tool_over_turns():
    expert = agent("Expert", "You know the returns policy.", "Damage is covered for 30 days.", SECOND_ANSWER)
    tools = [expert.as_tool("escalate_to_expert", "Ask the policy expert.")]
    answers = (call("escalate_to_expert", input=QUESTION), OFFER, call("escalate_to_expert", input=FOLLOW_UP), "No.")
    return chat(agent("Manager", shop.SUPPORT, *answers, tools=tools), QUESTION, FOLLOW_UP)


@shape(agents={"research": NOTES, "look_up": "One Aurora lamp."})
def agents_as_tools_nested():
    clerk = agent("Clerk", "You look orders up.", LOOK_UP, "One Aurora lamp.", tools=TOOLS[:1])
    middle = agent("Researcher", shop.RESEARCHER, call("look_up", input="What is in A17?"), NOTES)
    middle.tools = [clerk.as_tool("look_up", "Look an order up.")]
    tools = [middle.as_tool("research", "Find the facts.")]
    return output(agent("Manager", shop.SUPPORT, call("research", input="Look into A17"), ANSWER, tools=tools))


@shape
def agent_as_tool_without_tools_whose_result_is_the_reply():
    tools = [agent("Writer", shop.WRITER, shop.GERMAN_ANSWER).as_tool("write_reply_in_german", "Write the reply.")]
    asks = call("write_reply_in_german", input="Say that it comes tomorrow.") | {"text": "One moment, please."}
    return output(agent("Manager", shop.TRIAGE, asks, tools=tools, tool_use_behavior="stop_on_first_tool"))


@shape
async def server_side_history():
    assistant = triage(refunds(REFUND, ANSWER, SECOND_ANSWER))
    if USES_CHAT:  # which keeps none
        return await chat(assistant, QUESTION, FOLLOW_UP)
    first = await Runner.run(assistant, QUESTION, auto_previous_response_id=True)
    second = await output(first.last_agent, FOLLOW_UP, previous_response_id=first.last_response_id)
    return [first.final_output, second]


shop.main()
