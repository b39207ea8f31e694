"""Short ways to write the runs of three coding agents, each in its own tools and words."""

from itertools import chain

from tests.support.chat import asks, result, run, said, system, used, user

FOLDER = "/home/dev/calc"


class ClaudeCode:
    prompt = f"You are a coding agent.\nWorking directory: {FOLDER}"

    def _used(self, name, arguments, gives, *, is_error=False):
        call = {"type": "tool_use", "id": "c1", "name": name, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": "c1", "content": gives, "is_error": is_error}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]

    def shell(self, command, output="", code=0):
        gives = f"Exit code {code}\n{output}" if code else output
        return self._used("Bash", {"command": command}, gives, is_error=bool(code))

    def read(self, path):
        return self._used("Read", {"file_path": f"{FOLDER}/{path}"}, "1\treturn a - b")

    def edit(self, path):
        arguments = {"file_path": f"{FOLDER}/{path}", "old_string": "-", "new_string": "+"}
        return self._used("Edit", arguments, f"The file {FOLDER}/{path} has been updated.")

    def create(self, path):
        arguments = {"file_path": f"{FOLDER}/{path}", "content": "pass"}
        return self._used("Write", arguments, f"File created successfully at: {FOLDER}/{path}")

    def skill(self, *, works=True):
        gives = "Launching skill: fix-bug" if works else "<tool_use_error>Unknown skill: fix-bug</tool_use_error>"
        return self._used("Skill", {"skill": "fix-bug"}, gives, is_error=not works)


class Codex:
    prompt = f"<environment_context>\n<cwd>{FOLDER}</cwd>\n</environment_context>"

    def shell(self, command, output="", code=0):
        gives = f"Wall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        return used("exec_command", {"cmd": command, "workdir": FOLDER}, gives)

    def _patch(self, body):
        patch = f"*** Begin Patch\n{body}\n*** End Patch"
        return used("apply_patch", {"input": patch}, "Success. Updated the following files:")

    def read(self, path):
        return self.shell(f"sed -n '1,200p' {path}", "return a - b")

    def edit(self, path):
        return self._patch(f"*** Update File: {path}\n@@\n-return a - b\n+return a + b")

    def create(self, path):
        return self._patch(f"*** Add File: {path}\n+pass")

    def skill(self, *, works=True):
        return self.shell("cat .agents/skills/fix-bug/SKILL.md", code=0 if works else 1)


class GeminiCli:
    prompt = f"I'm currently working in the directory: {FOLDER}"

    def _used(self, name, arguments, gives, *, key="output"):
        call = {"functionCall": {"name": name, "args": arguments}}
        answer = {"functionResponse": {"name": name, "response": {key: gives}}}
        return [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]

    def shell(self, command, output="", code=0):
        gives = f"Output: {output}\nExit Code: {code}\nProcess Group PGID: 7"
        return self._used("run_shell_command", {"command": command}, gives)

    def read(self, path):
        return self._used("read_file", {"file_path": path}, "return a - b")

    def edit(self, path):
        arguments = {"file_path": f"{FOLDER}/{path}", "old_string": "-", "new_string": "+"}
        return self._used("replace", arguments, f"Successfully modified file: {FOLDER}/{path} (1 replacements).")

    def create(self, path):
        gives = f"Successfully created and wrote to new file: {FOLDER}/{path}."
        return self._used("write_file", {"file_path": path, "content": "pass"}, gives)

    def skill(self, *, works=True):
        return self._used("activate_skill", {"name": "fix-bug"}, "fix-bug", key="output" if works else "error")


def session(agent, *steps, reply="Done."):
    """A run in the chat format, or for Gemini CLI, as a checkpoint."""
    if isinstance(agent, GeminiCli):
        opening = {"role": "user", "parts": [{"text": agent.prompt}, {"text": "Fix add."}]}
        return {"history": [opening, *chain(*steps), {"role": "model", "parts": [{"text": reply}]}]}
    return run(system(agent.prompt), user("Fix add."), *steps, said(reply))


def verdicts_by_check(tk, checks, *runs):
    """Grade runs with several checks, and give each check's verdicts."""
    stored = tk.add(*runs)
    tk.grader("scenario: s\nchecks:\n" + "".join(f"  - {check}\n" for check in checks))
    results = tk.results(stored)
    return {check: [result.checks[place].verdict for result in results] for place, check in enumerate(checks)}


def commands(*steps):
    """A run of shell commands. Each is its text, or that with its exit code."""
    agent = Codex()
    calls = [agent.shell(step) if isinstance(step, str) else agent.shell(step[0], code=step[1]) for step in steps]
    return session(agent, *calls)


def side_by_side(*texts):
    """A run with several shell commands in one response."""
    results = [result("ok", f"c{number}") for number in range(1, len(texts) + 1)]
    return session(Codex(), asks(*[("exec_command", {"cmd": text}) for text in texts]), results)
