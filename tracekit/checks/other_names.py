"""What to suggest for a check that doesn't exist. By spelling alone, we might suggest one with the opposite meaning."""

import re

_SUBJECT = "(?:(?:reply|response|output|answer|text)_)?"
_NOT = "(?:not|no|never|does_not|doesnt|do_not|must_not|should_not)_"
_CONTAINS = "(?:i?contains?|includes?|mentions?|says?)"
_SUGGESTIONS = {
    f"{_SUBJECT}{_CONTAINS}(?:_all)?": "reply_mentions_all",
    f"{_SUBJECT}{_CONTAINS}_any": "reply_mentions_any",
    f"{_SUBJECT}(?:{_NOT}{_CONTAINS}(?:_any)?|{_CONTAINS}_none|excludes?)": "reply_mentions_none",
    f"{_SUBJECT}(?:regex|match|matches)": "reply_matches",
    f"{_SUBJECT}{_NOT}(?:regex|match|matches)": "reply_not_matches",
    f"{_SUBJECT}equals?": "reply_equals",
    f"{_NOT}(?:calls?|uses?)(?:_tools?)?": "does_not_call",
    f"{_NOT}runs?": "does_not_call: {runs: COMMAND}",
    f"{_NOT}reads?": "does_not_call: {reads: GLOB}",
    f"{_NOT}(?:edits?|writes?|changes?|modify|modifies|touch|touches)": "does_not_call: {edits: GLOB}",
}


def check_meant_by(name: str) -> str | None:
    """Return the check that does what a name says, such as one that another tool has."""
    words = name.lower().replace("-", "_")
    for pattern, suggestion in _SUGGESTIONS.items():
        if re.fullmatch(pattern, words):
            return suggestion
    return None
