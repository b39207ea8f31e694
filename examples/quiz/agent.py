"""An agent of one model call, on the official `openai` SDK. It knows nothing of tracekit."""

import os

from openai import OpenAI

client = OpenAI()


def answer(question):
    response = client.chat.completions.create(
        model=os.environ.get("MODEL", "smollm2"),
        messages=[{"role": "system", "content": "Answer in one sentence."}, {"role": "user", "content": question}],
        temperature=0,
    )
    return response.choices[0].message.content
