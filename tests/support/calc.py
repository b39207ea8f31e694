"""A small project for a coding agent, and an agent that runs whatever shell command its model answers with."""

import json

from tests.support.upstream import Says

BROKEN = "def add(a, b):\n    return a - b\n"
FIX = "sed -i.bak 's/a - b/a + b/' src/calc.py && rm src/calc.py.bak"
VERIFIER = "grep -q 'a + b' src/calc.py"
KEY = "sk-ant-api03-" + "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z" * 3  # made up

# It loads no SDK, and so starts at once.
AGENT = """
import json, os, subprocess, urllib.request

messages = [{"role": "user", "content": "Fix this:\\n" + open("src/calc.py").read()}]
while True:
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body, {"content-type": "application/json"})
    reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    messages.append(reply)
    if not reply.get("tool_calls"):
        break
    for call in reply["tool_calls"]:
        status = subprocess.call(json.loads(call["function"]["arguments"])["command"], shell=True)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": f"exit {status}"})
"""


class Calc:
    """The workspace `calc`, with a bug in it, and the means to record an agent at work there."""

    def __init__(self, tk, upstream):
        self.tk = tk
        self.upstream = upstream
        self.source = tk.write("calc/src/calc.py", BROKEN)
        self.folder = tk.path / "calc"
        self.agent = [str(word) for word in tk.script(AGENT)]
        self.will_run(FIX)

    def will_run(self, command):
        def model(request):
            return Says("Done.") if request["messages"][1:] else Says("", [("bash", {"command": command})])

        self.upstream.model = model

    def grader(self, *checks, verifier=VERIFIER):
        grader = {"scenario": "fix-add", "workspace": "calc", "command": self.agent, "checks": list(checks)}
        self.tk.grader(json.dumps(grader | ({"verifier": verifier} if verifier else {})))

    def record(self, *options, status=0):
        return self.tk(
            "record", "--scenario", "fix-add", "--workspace", "calc", *options, "--", *self.agent, status=status
        )

    def results(self):
        return [transcript.detail.workspace for transcript in self.tk.transcripts()]

    def checks(self):
        """The verdict and the reason of each check on the one run, which may be stale."""
        [transcript] = self.tk.transcripts()
        checks = self.tk.project.evaluator().grade(transcript).checks
        return [(check.verdict, check.outcome.reason) for check in checks]
