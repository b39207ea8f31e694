"""The lines of a transcript that the user took back.

A transcript is a tree. Parallel calls make branches too, so only a prompt that replaces another marks a rewind.
"""

from tracekit.core.jsonish import Json, as_str
from tracekit.importers.formats.claude_code.inputs import is_prompt
from tracekit.importers.formats.claude_code.lines import is_message


def rewound_uuids(lines: list[Json]) -> set[str]:
    """Find the prompts of the main thread that were replaced, and all that came of them."""
    parents: dict[str, str] = {}  # in the order of the file
    last_messages: dict[str, str] = {}  # for each line: itself if it is a message, or else the one before it
    prompts: dict[str, list[str]] = {}  # by the message that they follow
    for line in lines:
        uuid = as_str(line.get("uuid"))
        if not uuid or uuid in parents:
            continue
        parent = as_str(line.get("parentUuid") or line.get("logicalParentUuid"))
        parents[uuid] = parent
        previous_message = last_messages.get(parent, "")
        last_messages[uuid] = uuid if is_message(line) and not line.get("isMeta") else previous_message
        # A second prompt that follows nothing may as well go on after `/clear`, so it replaces none.
        if previous_message and is_prompt(line):
            prompts.setdefault(previous_message, []).append(uuid)

    # Of the prompts in one place, the one that stands is that whose branch was written to last.
    last_positions: dict[str, int] = {}
    for position, (uuid, parent) in reversed(list(enumerate(parents.items()))):
        last_position = last_positions.setdefault(uuid, position)
        last_positions[parent] = max(last_position, last_positions.get(parent, 0))
    rewound: set[str] = set()
    for rivals in prompts.values():
        rewound.update(sorted(rivals, key=last_positions.__getitem__)[:-1])
    for uuid, parent in parents.items():
        if parent in rewound:
            rewound.add(uuid)
    return rewound
