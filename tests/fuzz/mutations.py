"""Random mutations that spoil valid input, either as bytes or as a structure."""

import json

_TOKENS = [
    b"{",
    b"}",
    b"[",
    b"]",
    b'"',
    b",",
    b":",
    b"\\",
    b"\n",
    b"\r",
    b"\x00",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\t",
    b"- ",
    b"null",
    b"NaN",
    b"-1",
    b"1e999",
    b"9" * 5000,
    b"\\ud800",
    b"[" * 3000,
    b"*a",
    b"&a ",
    b"!!binary ",
    b"data:",
]
_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    1e308,
    float("nan"),
    "",
    "x",
    "7",
    "\ud800",
    "[1]",
    "{",
    [],
    [None],
    [[]],
    {},
    [{}],
]


def spoil_bytes(data, random):
    """Replace a few ranges of bytes by nothing, a random byte, a troublesome token, or a copy of other bytes."""
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 5])):
        start = random.randrange(len(data) + 1)
        end = start + random.choice([0, 1, 1, 4, 40, len(data)])
        copy_start = random.randrange(len(data) + 1)
        copied = data[copy_start : copy_start + 60]
        data[start:end] = random.choice([b"", random.randbytes(1), random.choice(_TOKENS), copied])
    return bytes(data)


def _places(value):
    """Yield the container and the key of everything that is nested in a value."""
    if isinstance(value, dict | list):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield value, key
            yield from _places(value[key])


def spoil_value(value, random):
    """Delete or replace a few of the things nested in a value, in place. JSON inside a string is spoiled too."""
    for _ in range(random.choice([1, 1, 2, 6])):
        places = list(_places(value))
        if not places:
            break
        container, key = random.choice(places)
        other_container, other_key = random.choice(places)
        chance = random.random()
        original = container[key]
        if isinstance(original, str) and original.startswith(('{"', "[{")) and chance < 0.7:
            container[key] = spoil_json(original.encode(errors="replace"), random).decode(errors="replace")
        elif chance < 0.2:
            del container[key]
        else:
            replacement = other_container[other_key] if chance < 0.4 else random.choice(_VALUES)
            container[key] = json.loads(json.dumps(replacement, default=str))
    return value


def spoil_json(data, random):
    """Spoil a JSON document, or lines of them. Anything else is spoiled as bytes."""
    for documents in ([data], data.splitlines()):
        try:
            values = list(map(json.loads, documents))
        except (ValueError, RecursionError):
            continue
        return "\n".join(map(json.dumps, spoil_value(values, random))).encode()
    return spoil_bytes(data, random)
