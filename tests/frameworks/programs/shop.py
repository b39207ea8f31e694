"""What the programs share: a shop's tools and texts, scripts for the model, and the loop that runs each shape.

A shape is a function that returns what its program would print: one reply, or a list with one for each turn.
"""

import asyncio
import inspect
import json
import os
import sys
import traceback
import urllib.request

SUPPORT = "You are a customer support agent for Lumen, an online lamp shop. Look orders up before you answer."
TRIAGE = "You are a triage agent. Work out what the customer needs and pass them to the right specialist."
REFUNDS = "You are a refund agent. Check the order, then refund it if it arrived damaged."
RESEARCHER = "You are a researcher. Gather the facts about the customer's order and write short notes."
WRITER = "You are a writer. Turn the notes into a friendly message to the customer."
CRITIC = "You are an editor. Review the draft and say what must change, or approve it."
ROUTER = "Classify the request as billing, shipping or other."
SHOPPER = "You are role-playing a shopper whose lamp arrived broken. Say ###STOP### when you are satisfied."

QUESTION = "Hi, the lamp from order A17 arrived with a cracked shade. Can I get my money back?"
ANSWER = "I'm sorry about the cracked shade. I have refunded order A17, and $148.32 will reach your card in 3-5 days."
OFFER = "I'm sorry to hear that. Order A17 is eligible for a full refund of $148.32. Shall I go ahead?"
FOLLOW_UP = "Thanks. Do I need to send the broken one back?"
SECOND_ANSWER = "No, there is no need to return it. Please recycle the glass if you can."
NOTES = "- Order A17: one Aurora lamp, $148.32, delivered 3 May\n- Damage is covered by the 30-day policy"
DRAFT = "Dear customer, your claim has been processed in accordance with our policy. Regards, Lumen."
FEEDBACK = "Too cold. Apologise, and give the amount and the date of the refund."
SUMMARY = "The customer reported a cracked lamp in order A17, and the agent refunded $148.32."
CHINESE_QUESTION = "你好，我的订单A17的台灯到货时灯罩裂了，可以退款吗？"
CHINESE_ANSWER = "非常抱歉给您带来不便，订单A17已为您全额退款，预计三到五个工作日到账，请留意查收哦～"
GERMAN_QUESTION = "Hallo, wo bleibt meine Bestellung A17?"
GERMAN_ANSWER = "Ihre Bestellung A17 kommt morgen 📦"
RESOLUTION = {"order_id": "A17", "refunded": True, "message": ANSWER}
STATUS = {"order_id": "A17", "status": "refunded"}

_shapes = []
_current = {}


def get_order(order_id: str) -> str:
    """Look up an order.

    Args:
        order_id: The order's id.
    """
    _current["calls"].append("get_order")
    return f"Order {order_id}: one Aurora lamp, $148.32, delivered on 3 May."


def refund(order_id: str) -> str:
    """Refund an order in full.

    Args:
        order_id: The order's id.
    """
    _current["calls"].append("refund")
    return f"Refunded $148.32 for order {order_id}."


def call(name, /, **args):
    return {"calls": [[name, args]]}


def together(*answers):
    return {"calls": [one for answer in answers for one in answer["calls"]]}


def as_json(**fields):
    return json.dumps(fields, ensure_ascii=False)


def cut(text):
    return {"text": text, "is_cut": True}


LOOK_UP = call("get_order", order_id="A17")
REFUND = call("refund", order_id="A17")
OUTAGE = {"status": 500}


def scripted(*answers):
    """Give the model these answers for one agent, and return the headers for that agent's client."""
    script = [{"text": answer} if isinstance(answer, str) else answer for answer in answers]
    with urllib.request.urlopen(f"{os.environ['SCRIPTED_MODEL']}/scripts", json.dumps(script).encode()) as response:
        number = json.load(response)
    return {"X-Script": str(number), "X-Tracekit-Scenario": _current["scenario"]}


def shape(function=None, **expectations):
    """Register a shape, with anything more that is known of it.

    `finishes=False` says that it ends without an answer, and `agents={name: reply}` what its sub-agents answer.
    `is_computed=True` says that code makes its last reply, which the model therefore never sees.
    """
    if function is None:
        return lambda function: shape(function, **expectations)
    _shapes.append((function, expectations))
    return function


def main():
    """Run the shapes named on the command line, or else all, and print a line of JSON for each."""
    loop = asyncio.new_event_loop()
    for function, expectations in _shapes:
        if sys.argv[1:] and function.__name__ not in sys.argv[1:]:
            continue
        _current.update(scenario=function.__name__, calls=[])
        try:
            printed = function()
            if inspect.iscoroutine(printed):
                printed = loop.run_until_complete(printed)
            outcome = {"replies": printed if isinstance(printed, list) else [printed]}
        except Exception:
            outcome = {"error": traceback.format_exc()}
        # A framework may leave a line of its own unfinished.
        print(f"\n{json.dumps(_current | expectations | outcome)}", flush=True)
