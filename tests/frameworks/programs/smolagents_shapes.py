"""smolagents, with both of its agents."""

import shop
from shop import ANSWER, FOLLOW_UP, LOOK_UP, NOTES, OFFER, QUESTION, REFUND, SECOND_ANSWER, as_json, call, shape
from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

TOOLS = [tool(shop.get_order), tool(shop.refund)]
PLAN = "## 1. Facts survey\nThe order is A17.\n## 2. Plan\n1. Look the order up.\n2. Refund it."


def model(*answers):
    return OpenAIServerModel("gpt-4o", client_kwargs={"default_headers": shop.scripted(*answers)})


def calling(*answers, **options):
    return ToolCallingAgent(TOOLS, model(*answers), verbosity_level=-1, **options)


def coding(*answers, **options):
    return CodeAgent(TOOLS, model(*answers), verbosity_level=-1, **options)


def final(answer):
    return call("final_answer", answer=answer)


def code(source):
    return f"Thought: I will take the next step.\n<code>\n{source}\n"


def final_code(answer):
    return code(f"final_answer({answer!r})")


LOOK_UP_CODE = code("print(get_order(order_id='A17'))")
RESEARCHER = {"name": "researcher", "description": "Finds the facts about an order."}


@shape
def tool_loop():
    return calling(LOOK_UP, REFUND, final(ANSWER)).run(QUESTION)


@shape
def tool_loop_in_code():
    return coding(LOOK_UP_CODE, code("refund('A17')"), final_code(shop.CHINESE_ANSWER)).run(shop.CHINESE_QUESTION)


@shape
def streaming():
    return calling(LOOK_UP, final(ANSWER), stream_outputs=True).run(QUESTION)


@shape
def streaming_in_code():
    return coding(LOOK_UP_CODE, final_code(ANSWER), stream_outputs=True).run(QUESTION)


@shape
def retries():
    return calling(shop.OUTAGE, "Let me think about that.", call("get_order", order="A17"), final(ANSWER)).run(QUESTION)


@shape
def retries_in_code():
    return coding("I should look it up.", code("print(missing)"), LOOK_UP_CODE, final_code(ANSWER)).run(QUESTION)


@shape
def retry_by_validator():
    def apologises(answer, memory, agent):
        return "sorry" in answer

    return calling(final(shop.DRAFT), final(ANSWER), final_answer_checks=[apologises]).run(QUESTION)


@shape
def out_of_steps():
    return calling(LOOK_UP, REFUND, ANSWER, max_steps=2).run(QUESTION)


@shape
def out_of_steps_in_code():
    return coding(LOOK_UP_CODE, OFFER, max_steps=1).run(QUESTION)


@shape
def structured_by_tool():
    return calling(LOOK_UP, final(shop.RESOLUTION)).run(QUESTION)


@shape
def structured_in_code():
    return coding(LOOK_UP_CODE, final_code(shop.RESOLUTION)).run(QUESTION)


@shape
def structured_native():
    steps = ("print(get_order('A17'))", f"final_answer({ANSWER!r})")
    answers = (as_json(thought="I will take the next step.", code=source) for source in steps)
    return coding(*answers, use_structured_outputs_internally=True).run(QUESTION)


@shape
def answer_in_a_variable():
    return coding(code(f"message = {ANSWER!r}\nfinal_answer(message)")).run(QUESTION)


@shape(is_computed=True)
def tool_result_as_reply():
    return coding(code("final_answer(refund('A17'))")).run(QUESTION)


@shape
def planning():
    return calling(PLAN, LOOK_UP, REFUND, f"{PLAN}\n3. Answer.", final(ANSWER), planning_interval=2).run(QUESTION)


@shape
def planning_in_code():
    return coding(PLAN, LOOK_UP_CODE, final_code(ANSWER), planning_interval=3).run(QUESTION)


@shape(agents={"researcher": NOTES})
def agent_as_tool():
    researcher = calling(LOOK_UP, final(NOTES), **RESEARCHER)
    asks = call("researcher", task="Look into order A17.")
    return calling(asks, final(ANSWER), managed_agents=[researcher]).run(QUESTION)


@shape(agents={"researcher": NOTES})
def agent_as_tool_in_code():
    researcher = coding(LOOK_UP_CODE, final_code(NOTES), **RESEARCHER)
    asks = code("print(researcher(task='Look into order A17.'))")
    return coding(asks, final_code(ANSWER), managed_agents=[researcher]).run(QUESTION)


@shape(agents={"researcher": NOTES, "refunder": "Refund issued."})
def agents_as_tools_in_parallel():
    researcher = calling(LOOK_UP, final(NOTES), **RESEARCHER)
    refunder = calling(REFUND, final("Refund issued."), name="refunder", description="Refunds orders.")
    both = shop.together(call("researcher", task="Look into order A17."), call("refunder", task="Refund order A17."))
    return calling(both, final(ANSWER), managed_agents=[researcher, refunder]).run(QUESTION)


@shape
def output_guard_plain():
    guard = model("The answer is polite and agrees with the order. PASS")

    def review(answer, memory, agent):
        prompt = f"Check that this answer is right, and end with PASS or FAIL: {answer}"
        return "PASS" in guard([{"role": "user", "content": [{"type": "text", "text": prompt}]}]).content

    return calling(LOOK_UP, final(ANSWER), final_answer_checks=[review]).run(QUESTION)


@shape
def pipeline_with_notes():
    notes = calling(LOOK_UP, final(NOTES), instructions=shop.RESEARCHER).run(QUESTION)
    return calling(final(ANSWER), instructions=shop.WRITER).run(f"Write to the customer. Notes:\n{notes}")


@shape
def session():
    agent = calling(LOOK_UP, final(OFFER), REFUND, final(ANSWER), final(SECOND_ANSWER))
    return [agent.run(question, reset=False) for question in (QUESTION, "Yes", FOLLOW_UP)]


@shape
def session_in_code():
    agent = coding(LOOK_UP_CODE, final_code(ANSWER), final_code(SECOND_ANSWER))
    return [agent.run(question, reset=False) for question in (QUESTION, FOLLOW_UP)]


@shape
def number_as_reply():
    return str(coding(code("final_answer(148.32)")).run("What did order A17 cost?"))


@shape(is_computed=True)
def agent_as_tool_whose_result_is_the_reply():
    researcher = calling(LOOK_UP, final(NOTES), **RESEARCHER)
    manager = coding(code("final_answer(researcher(task='Look into order A17.'))"), managed_agents=[researcher])
    return manager.run(QUESTION)


@shape
def agent_as_tool_that_runs_out_of_steps():
    researcher = calling(LOOK_UP, NOTES, max_steps=1, **RESEARCHER)
    asks = call("researcher", task="Look into order A17.")
    return calling(asks, final(ANSWER), managed_agents=[researcher]).run(QUESTION)


@shape(is_computed=True)
def answer_in_one_of_two_branches():
    source = f"if 'lamp' in get_order('A17'):\n    final_answer({OFFER!r})\nelse:\n    final_answer('No such order.')"
    return coding(code(source)).run(QUESTION)


@shape
def session_without_memory():
    agent = calling(LOOK_UP, final(ANSWER), final(SECOND_ANSWER))
    return [agent.run(question) for question in (QUESTION, FOLLOW_UP)]


@shape(finishes=False)
def token_limit():
    return calling(LOOK_UP, shop.cut(ANSWER[:50]), max_steps=1).run(QUESTION)


@shape
def router():
    model("billing")([{"role": "system", "content": shop.ROUTER}, {"role": "user", "content": QUESTION}])
    return calling(LOOK_UP, final(ANSWER)).run(QUESTION)


@shape
def planning_over_turns():
    agent = calling(PLAN, LOOK_UP, final(ANSWER), PLAN, final(SECOND_ANSWER), planning_interval=5)
    return [agent.run(question, reset=False) for question in (QUESTION, FOLLOW_UP)]


shop.main()
