"""Looking for fixes in this process, and applying them."""

from tests.support.chat import run, said, used, user
from tracekit.advice.fix import applying
from tracekit.advice.fix.evidence import Evidence
from tracekit.advice.fix.search import Search
from tracekit.grading.pins import Pin
from tracekit.project.selection import Selection


def acted(*calls, reply="Done.", model="m", question="Please do it.", **fields):
    """A run with these calls, each a name, or a tuple of a name, its arguments and perhaps its result."""
    rounds = [used(*(call if isinstance(call, tuple) else (call,))) for call in calls]
    return run(user(question), *rounds, said(reply), model=model, **fields)


def by_models(*calls, count=3, **fields):
    return [acted(*calls, model=f"model-{number}", **fields) for number in range(count)]


def pin(tk, pinned, verdict):
    tk.project.pin([pinned], Pin(verdict))


class Found:
    def __init__(self, tk, *named, truth=None, **selection):
        self._project = tk.project
        self._search = Search(Evidence(self._project, Selection(**selection), [one.id for one in named], truth))
        self.proposals, self.suspects = self._search.findings()

    def apply(self):
        """Write every proposal, and return the text of the first one's file."""
        applying.apply(self.proposals, self._search, self._project, applying.ShownFixes(self._project))
        return (self._project.graders_path / self.proposals[0].patches[0].file.path).read_text()


def fixed_check(tk, check, *named, truth=None):
    """Write a grader with one check, apply the one fix that is proposed, and return the check as it then is."""
    head = "scenario: s\nchecks:\n  - "
    tk.grader(f"{head}{check}\n")
    found = Found(tk, *named, truth=truth)
    assert len(found.proposals) == 1, found.suspects
    return found.apply().removeprefix(head).removesuffix("\n")


def verdicts(tk):
    return [result.verdict for result in tk.grade(every_run=True).selected]
