"""Pydantic AI, through chat completions."""

import json
from datetime import datetime

import shop
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, NativeOutput, PromptedOutput, RunContext, ToolOutput
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from shop import ANSWER, FOLLOW_UP, LOOK_UP, NOTES, OFFER, QUESTION, REFUND, SECOND_ANSWER, as_json, call, shape

CLIENT = AsyncOpenAI()
TOOLS = [shop.get_order, shop.refund]
RESOLVED = call("final_result", **shop.RESOLUTION)


class Resolution(BaseModel):
    order_id: str
    refunded: bool
    message: str


class Status(BaseModel):
    order_id: str
    status: str


class Route(BaseModel):
    team: str


class Review(BaseModel):
    approved: bool
    feedback: str


def agent(instructions, *answers, model=OpenAIChatModel, **options):
    provider = OpenAIProvider(openai_client=CLIENT.with_options(default_headers=shop.scripted(*answers)))
    return Agent(model("gpt-4o", provider=provider), instructions=instructions, **options)


def support(*answers, **options):
    return agent(shop.SUPPORT, *(answers or (LOOK_UP, REFUND, ANSWER)), tools=TOOLS, **options)


def researcher(**options):
    return agent(shop.RESEARCHER, LOOK_UP, NOTES, tools=TOOLS[:1], **options)


def printed(result):
    return result.output.model_dump() if isinstance(result.output, BaseModel) else result.output


async def output(assistant, question=QUESTION, **options):
    return printed(await assistant.run(question, **options))


async def chat(assistant, *questions):
    history = []
    replies = []
    for question in questions:
        result = await assistant.run(question, message_history=history)
        history = result.all_messages()
        replies.append(printed(result))
    return replies


@shape
def tool_loop():
    return output(support())


@shape
async def streaming():
    async with support().run_stream(QUESTION) as result:
        return await result.get_output()


@shape
async def streaming_structured():
    async with support(LOOK_UP, RESOLVED, output_type=Resolution).run_stream(QUESTION) as result:
        return (await result.get_output()).model_dump()


@shape
def retries():
    return output(support(shop.OUTAGE, call("get_order", order="A17"), LOOK_UP, ANSWER))


@shape(finishes=False)
def token_limit():
    return output(support(LOOK_UP, shop.cut(ANSWER[:50])))


# Structured output


@shape
def structured_by_tool():
    return output(support(LOOK_UP, RESOLVED | {"text": "Here is the result."}, output_type=Resolution))


@shape
def structured_by_tool_through_responses():
    second = call("final_result", **shop.RESOLUTION | {"message": SECOND_ANSWER})
    assistant = support(LOOK_UP, RESOLVED, second, output_type=Resolution, model=OpenAIResponsesModel)
    return chat(assistant, QUESTION, FOLLOW_UP)


@shape
def structured_by_tool_over_turns():
    second = call("final_result", **shop.RESOLUTION | {"message": SECOND_ANSWER})
    return chat(support(LOOK_UP, RESOLVED, second, output_type=Resolution), QUESTION, FOLLOW_UP)


@shape
def structured_by_one_of_two_tools():
    return output(support(LOOK_UP, call("final_result_Status", **shop.STATUS), output_type=[Resolution, Status]))


@shape
def structured_by_named_tool():
    form = ToolOutput(Resolution, name="close_ticket")
    return output(support(LOOK_UP, call("close_ticket", **shop.RESOLUTION), output_type=form))


@shape
def structured_by_named_tool_over_turns():
    answers = (call("close_ticket", **shop.RESOLUTION | {"message": text}) for text in (ANSWER, SECOND_ANSWER))
    return chat(support(*answers, output_type=ToolOutput(Resolution, name="close_ticket")), QUESTION, FOLLOW_UP)


@shape
def structured_by_named_tool_or_text():
    closes = call("close_ticket", **shop.RESOLUTION) | {"text": "Closing the ticket."}
    return output(support(LOOK_UP, closes, output_type=[ToolOutput(Resolution, name="close_ticket"), str]))


@shape
def structured_twice_in_one_response():
    both = shop.together(RESOLVED, call("final_result", **shop.RESOLUTION | {"message": "Nothing was refunded."}))
    return output(support(both, output_type=Resolution))


@shape
def structured_native():
    return output(support(LOOK_UP, as_json(**shop.RESOLUTION), output_type=NativeOutput(Resolution)))


@shape
def structured_prompted():
    fenced = f"```json\n{as_json(**shop.RESOLUTION)}\n```"
    return output(support(LOOK_UP, fenced, output_type=PromptedOutput(Resolution)))


@shape
def retry_of_invalid_output():
    return output(support(call("final_result", order_id="A17"), RESOLVED, output_type=Resolution))


@shape
def retry_of_invalid_native_output():
    answers = (as_json(order_id="A17"), as_json(**shop.RESOLUTION))
    return output(support(*answers, output_type=NativeOutput(Resolution)))


@shape
def retry_of_text_in_place_of_output():
    return output(support(OFFER, RESOLVED, output_type=Resolution))


@shape
def retry_in_text_after_rejected_output():
    return output(support(call("final_result", order_id="A17"), ANSWER, output_type=[Resolution, str]))


@shape
def retry_by_validator():
    assistant = support(shop.DRAFT, ANSWER)

    @assistant.output_validator
    def apologises(answer: str) -> str:
        if "sorry" not in answer:
            raise ModelRetry("Apologise to the customer.")
        return answer

    return output(assistant)


@shape(is_computed=True)
def tool_result_as_reply():
    return output(agent(shop.SUPPORT, call("final_result", order_id="A17"), output_type=refund_receipt))


def refund_receipt(order_id: str) -> str:
    """Refund an order, and give the receipt."""
    return f"Refunded $148.32 for order {order_id}."


# Several agents


@shape
def handoff_by_output_function():
    specialist = agent(shop.REFUNDS, REFUND, ANSWER, tools=TOOLS)

    async def hand_off_to_refunds(context: RunContext, query: str) -> str:
        """Pass the customer to the refund agent."""
        return await output(specialist, query, message_history=context.messages[:-1])

    transfer = call("final_result", query="Refund the cracked lamp in order A17.")
    return output(agent(shop.TRIAGE, transfer, output_type=hand_off_to_refunds))


@shape
def handoff_by_output_function_without_history():
    specialist = agent(shop.REFUNDS, ANSWER)

    async def hand_off_to_refunds(query: str) -> str:
        """Pass the customer to the refund agent."""
        return await output(specialist, query)

    transfer = call("final_result", query="Refund the cracked lamp in order A17.")
    return output(agent(shop.TRIAGE, transfer, output_type=hand_off_to_refunds))


@shape(agents={"research": NOTES})
def agent_as_tool():
    delegate = researcher()

    async def research(order_id: str) -> str:
        """Find the facts about an order."""
        return await output(delegate, f"Please look into order {order_id}.")

    return output(agent(shop.SUPPORT, call("research", order_id="A17"), ANSWER, tools=[research]))


@shape
def agent_as_tool_without_instructions():
    delegate = agent(None, call("final_result", response=["Why did the lamp blush?", "Watt?"]), output_type=list[str])

    async def joke_factory(count: int) -> list[str]:
        return await output(delegate, f"Please generate {count} jokes.")

    answers = (call("joke_factory", count=2), "Why did the lamp blush? It saw the light switch.")
    return output(agent("Use `joke_factory`, then choose the best.", *answers, tools=[joke_factory]), "Tell me a joke.")


@shape
async def router():
    await output(agent(shop.ROUTER, call("final_result", team="billing"), output_type=Route))
    return await output(support())


@shape
async def router_and_structured_answer():
    await output(agent(shop.ROUTER, call("final_result", team="billing"), output_type=Route))
    return await output(agent(shop.REFUNDS, call("final_result", **shop.STATUS), output_type=Status))


@shape
async def input_guard_structured():
    await output(agent("Is this request safe to answer?", call("final_result", response=True), output_type=bool))
    return await output(support())


@shape
def output_guard_structured():
    guard = agent(shop.CRITIC, call("final_result", approved=True, feedback="Nothing to change."), output_type=Review)
    assistant = support()

    @assistant.output_validator
    async def screen(answer: str) -> str:
        await guard.run(answer)
        return answer

    return output(assistant)


@shape
async def pipeline_with_notes():
    return await output(agent(shop.WRITER, ANSWER), f"Notes:\n{await output(researcher())}")


@shape
async def pipeline_with_shared_messages():
    research = await researcher().run(QUESTION)
    return await output(agent(shop.WRITER, ANSWER), "Now write the reply.", message_history=research.all_messages())


@shape
async def pipeline_with_system_prompts():
    research = await agent(None, LOOK_UP, NOTES, tools=TOOLS, system_prompt=shop.RESEARCHER).run(QUESTION)
    writer = agent(None, ANSWER, system_prompt=shop.WRITER)
    return await output(writer, "Now write the reply.", message_history=research.all_messages())


@shape
async def writer_and_critic():
    writer = agent(shop.WRITER, shop.DRAFT, ANSWER)
    rejects = call("final_result", approved=False, feedback=shop.FEEDBACK)
    critic = agent(shop.CRITIC, rejects, call("final_result", approved=True, feedback=""), output_type=Review)
    draft = await writer.run(QUESTION)
    while not (review := await output(critic, f"<draft>{draft.output}</draft>"))["approved"]:
        draft = await writer.run(f"Rewrite it. Feedback: {review['feedback']}", message_history=draft.all_messages())
    return draft.output


# Histories


@shape
def timestamp():
    def instructions() -> str:
        return f"{shop.SUPPORT} It is now {datetime.now():%A %d %B %Y, %H:%M:%S.%f}."

    return chat(agent(instructions, LOOK_UP, ANSWER, SECOND_ANSWER, tools=TOOLS), QUESTION, FOLLOW_UP)


@shape
def session():
    return chat(support(LOOK_UP, OFFER, REFUND, ANSWER, SECOND_ANSWER), QUESTION, "Yes", FOLLOW_UP)


@shape
def trimmed_history():
    def keep_recent(messages):
        return messages[-3:]

    assistant = support(OFFER, ANSWER, SECOND_ANSWER, capabilities=[ProcessHistory(keep_recent)])
    return chat(assistant, QUESTION, "Yes", FOLLOW_UP)


@shape
def summarised_history():
    summariser = agent("Summarize this conversation, omitting small talk.", shop.SUMMARY)

    async def summarise(messages):
        if len(messages) < 5:
            return messages
        summary = await summariser.run(message_history=messages[:3])
        return summary.new_messages() + messages[-1:]

    assistant = support(OFFER, ANSWER, SECOND_ANSWER, capabilities=[ProcessHistory(summarise)])
    return chat(assistant, QUESTION, "Yes", FOLLOW_UP)


@shape
async def simulated_user():
    shopper = agent(shop.SHOPPER, QUESTION, "Yes, please.", "Great, thank you! ###STOP###")
    assistant = agent(shop.SUPPORT, OFFER, ANSWER)
    history = []
    replies = []
    said = await shopper.run("Hi! How can I help you today?")
    while "###STOP###" not in said.output:
        result = await assistant.run(said.output, message_history=history)
        history = result.all_messages()
        replies.append(result.output)
        said = await shopper.run(result.output, message_history=said.all_messages())
    return replies


@shape
async def structured_list():
    orders = await output(support(call("final_result", response=["A17", "B42"]), output_type=list[str]))
    return json.dumps(orders, separators=(",", ":"))


@shape
async def structured_answer_then_a_summary():
    result = await output(support(LOOK_UP, RESOLVED, output_type=Resolution))
    return await output(agent(shop.WRITER, SECOND_ANSWER), f"Order {result['order_id']} was refunded. Tell them.")


@shape
async def structured_answer_after_research():
    notes = await output(researcher())
    return await output(agent("Extract the status.", call("final_result", **shop.STATUS), output_type=Status), notes)


@shape
async def input_guard_plain_and_structured_answer():
    await output(agent("Say whether this request is in scope.", "Yes, it is about an order from the shop."))
    return await output(agent(shop.REFUNDS, call("final_result", **shop.STATUS), output_type=Status))


@shape
async def output_guard_without_instructions():
    answer = await output(agent(None, OFFER))
    await output(agent(None, call("final_result", response=True), output_type=bool), f"Is this polite?\n{answer}")
    return answer


@shape
async def judge_with_the_same_instructions():
    answer = await output(agent("You are a helpful assistant.", OFFER))
    await output(agent("You are a helpful assistant.", "Yes, it is polite."), f"Is this reply polite?\n{answer}")
    return answer


@shape(agents={"research": NOTES, "check_policy": SECOND_ANSWER})
def agents_as_tools_in_parallel():
    delegate = researcher()
    expert = agent("You know the returns policy.", SECOND_ANSWER)

    async def research(order_id: str) -> str:
        """Find the facts about an order."""
        return await output(delegate, f"Please look into order {order_id}.")

    async def check_policy(order_id: str) -> str:
        """Say whether an order must be returned."""
        return await output(expert, f"Must order {order_id} be returned?")

    both = shop.together(call("research", order_id="A17"), call("check_policy", order_id="A17"))
    return output(agent(shop.SUPPORT, both, ANSWER, tools=[research, check_policy]))


shop.main()
