"""Send the requests of the runs in `runs.jsonl`, each under its label: `client.py [OLD NEW]...`.

OLD is replaced by NEW in every message. The client writes its own CPU seconds to `client-seconds`.
"""

import json
import os
import sys
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit


def exchanges(run):
    """Yield each of a run's growing requests, in pieces, with the message that answers it.

    If the run has the system prompt of a `sub_agent`, each tool's result is a new sub-agent's answer.
    """
    start = json.dumps({"model": run["model"], "tools": run["tools"], "messages": []}).encode().removesuffix(b"[]}")
    history = []
    for message in run["messages"]:
        if message["role"] == "assistant":
            yield [start, *history, b"]}"], message
        elif message["role"] == "tool" and "sub_agent" in run:
            system = _piece({"role": "system", "content": run["sub_agent"]}, is_first=True)
            task = _piece({"role": "user", "content": f"Answer {message['tool_call_id']}."}, is_first=False)
            yield [start, system, task, b"]}"], {"role": "assistant", "content": message["content"]}
        history.append(_piece(message, is_first=not history))


def _piece(message, is_first):
    return (b"[" if is_first else b", ") + json.dumps(message).encode()


def main():
    proxy = urlsplit(os.environ["TRACEKIT_URL"])
    connection = HTTPConnection(proxy.netloc)
    with open("runs.jsonl") as lines:
        for line in lines:
            for old, new in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
                line = line.replace(old, new)
            run = json.loads(line)
            path = f"{proxy.path}/run/{run['scenario']}/{run['trial']}/openai/v1/chat/completions"
            for request, _ in exchanges(run):
                connection.request("POST", path, b"".join(request), {"Content-Type": "application/json"})
                connection.getresponse().read()
    with open("client-seconds", "w") as file:
        print(time.process_time(), file=file)


if __name__ == "__main__":
    main()
