"""JSON escapes, read as the characters that they stand for."""

import json
import re

from tracekit.core.lazy_regex import lazy_regex

# A string where JSON would have one, which may be cut off. A backslash elsewhere belongs to a path or to LaTeX.
_STRING = r'(?P<opening>(?:^|[{\[:,])\s*+")(?P<body>(?:[^"\\\n]++|\\.)*+)(?P<closing>"?)'
_CODE_POINTS = r"(?:\\u[0-9a-fA-F]{4})+"
_STRING_OR_CODE_POINTS = lazy_regex(f"{_STRING}|{_CODE_POINTS}")
CODE_POINTS = lazy_regex(_CODE_POINTS)
_WINDOWS_PATH = lazy_regex(r'[A-Z]:\\[^\\"u](?:[^\\]*\\[^\\])?[\w.]*')


def unescaped(text: str) -> str:
    """Read the escapes in a text's JSON strings, and `\\uXXXX` wherever it is."""
    if "\\" not in text:
        return text
    return _STRING_OR_CODE_POINTS.sub(_read_match, text)


def _read_match(match: re.Match[str]) -> str:
    body = match["body"]
    if body is None:
        return _read_code_points(match)
    if "\\" not in body or _WINDOWS_PATH.fullmatch(body):
        return match[0]
    try:
        text: str = json.loads(f'"{body}"', strict=False)
    except ValueError:
        return CODE_POINTS.sub(_read_code_points, match[0])
    if text.startswith(("{", "[")):  # tools often put JSON inside a JSON string
        text = unescaped(text)
    return match["opening"] + text + match["closing"]


def _read_code_points(match: re.Match[str]) -> str:
    text: str = json.loads(f'"{match[0]}"')
    return text
