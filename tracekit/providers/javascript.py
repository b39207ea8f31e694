"""Just enough of JavaScript to tell code from strings and comments, and to read literal values. Nothing is run."""

import re
from itertools import pairwise
from typing import Any, Literal, NamedTuple

_MAX_DEPTH = 50
_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n\r\u2028\u2029]*|/\*.*?\*/)
    |(?P<name>(?:[^\W\d]|\$)[\w$]*)
    |(?P<number>\.?\d[\w.]*)
    |(?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
    |(?P<mark>\.\.\.|\?\.|=>|[=!]==?|\+\+|--|[^"'\\])""",
    re.VERBOSE | re.DOTALL,
)
_REGEX = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/\w*")
_TEMPLATE_TEXT = re.compile(r"((?:[^`\\$]|\\.|\$(?!\{))*+)(`|\$\{)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_WORDS_BEFORE_A_VALUE = ("return", "typeof", "case", "in", "of", "await", "else", "void", "throw", "yield")
_WORDS = {"true": True, "false": False, "null": None}
_OPENING = ("(", "[", "{", "${")
_CLOSING = (")", "]", "}")


class Token(NamedTuple):
    """One token. A string's `text` is its value, and a "pattern" is a regular expression or a piece of a template."""

    kind: Literal["name", "number", "string", "pattern", "mark"]
    text: str

    def is_mark(self, *marks: str) -> bool:
        return self.kind == "mark" and self.text in marks


class NotLiteralError(ValueError):
    """An expression has a value that only running it would tell."""


def tokenize(source: str) -> list[Token]:
    """Split code into tokens, including the code inside templates. Raises ValueError if it can't be split."""
    tokens: list[Token] = []
    braces: list[str] = []  # those that are open
    position = 0
    while position < len(source):
        character = source[position]
        if character == "`" or (character == "}" and braces[-1:] == ["${"]):
            position = _add_template_piece(source, position, tokens, braces)
            continue
        match = _TOKEN.match(source, position)
        if match is None:
            raise ValueError("a string is not closed")
        kind: Any = match.lastgroup
        if match[0] == "/" and _expects_value(tokens):
            match = _REGEX.match(source, position)
            if match is None:
                raise ValueError("a regular expression is not closed")
            kind = "pattern"
        if kind == "string":
            tokens.append(Token(kind, _unescape(match[0][1:-1])))
        elif kind != "space":
            tokens.append(Token(kind, match[0]))
        if match[0] == "{":
            braces.append("{")
        elif match[0] == "}" and braces:
            braces.pop()
        position = match.end()
    return tokens


def _add_template_piece(source: str, position: int, tokens: list[Token], braces: list[str]) -> int:
    """Add a template's text up to its end or its next `${`, and return the position after that."""
    match = _TEMPLATE_TEXT.match(source, position + 1)
    if match is None:
        raise ValueError("a template is not closed")
    text, ending = match.groups()
    is_first_piece = source[position] == "`"
    if not is_first_piece:
        braces.pop()
        tokens.append(Token("mark", "}"))
    if ending == "${":
        braces.append("${")
        tokens += [Token("pattern", text), Token("mark", "${")]
    elif not is_first_piece:
        tokens.append(Token("pattern", text))
    elif [token.text for token in tokens[-3:]] == ["String", ".", "raw"]:
        tokens[-3:] = [Token("string", text)]
    else:
        tokens.append(Token("string", _unescape(text)))
    return match.end()


def _expects_value(tokens: list[Token]) -> bool:
    """Tell whether a slash after these tokens begins a regular expression, instead of dividing."""
    if not tokens:
        return True
    last = tokens[-1]
    if last.kind == "mark":
        return last.text not in (")", "]", "++", "--")
    return last.kind == "name" and last.text in _WORDS_BEFORE_A_VALUE


def _unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        digits = match[1] or match[2] or match[3]
        return chr(int(digits, 16)) if digits else _ESCAPED.get(match[4], match[4])

    # This joins the surrogate pairs that escapes spell out.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def items_in_brackets(tokens: list[Token], start: int) -> tuple[list[list[Token]], int]:
    """Return the comma-separated items in the bracket that opens at `start`, and the position after it closes."""
    items: list[list[Token]] = [[]]
    depth = 0
    for position in range(start + 1, len(tokens)):
        token = tokens[position]
        if token.is_mark(*_OPENING):
            depth += 1
        elif token.is_mark(*_CLOSING):
            depth -= 1
        if depth < 0:
            return [item for item in items if item], position + 1
        if depth > _MAX_DEPTH:
            break
        if depth == 0 and token.is_mark(","):
            items.append([])
        else:
            items[-1].append(token)
    raise NotLiteralError


def string_constants(tokens: list[Token]) -> dict[str, str]:
    """Return the values of the statements `const name = "text";`, for the names that nothing else binds."""
    constants = {}
    for position in range(len(tokens) - 4):
        if tokens[position] == Token("name", "const"):
            name, equals, value, ending = tokens[position + 1 : position + 5]
            if equals.is_mark("=") and value.kind == "string" and (ending.is_mark(";") or ending.kind == "name"):
                constants[name.text] = value.text
    # A name that is used once after its declaration can't also be a parameter, or another block's variable.
    uses = dict.fromkeys(constants, 0)
    for token, following in pairwise(tokens):
        if token.kind == "name" and token.text in uses and not following.is_mark(":"):
            uses[token.text] += 1
    return {name: value for name, value in constants.items() if uses[name] == 2}


def literal(tokens: list[Token], constants: dict[str, str]) -> Any:
    """Return the value of an expression, or raise NotLiteralError."""
    if len(tokens) == 1:
        return _scalar(tokens[0], constants)
    if len(tokens) == 2 and tokens[0].is_mark("-") and tokens[1].kind == "number":
        return -_scalar(tokens[1], constants)
    if tokens and tokens[0].is_mark("["):
        return [literal(item, constants) for item in _only_bracket(tokens)]
    members, is_whole = literal_members(tokens, constants)
    if not is_whole:
        raise NotLiteralError
    return members


def literal_members(tokens: list[Token], constants: dict[str, str]) -> tuple[dict[str, Any], bool]:
    """Return the members of an object that are literals, and whether all are. Raises NotLiteralError for no object."""
    if not tokens or not tokens[0].is_mark("{"):
        raise NotLiteralError
    members: dict[str, Any] = {}
    is_whole = True
    for item in _only_bracket(tokens):
        key = item[0]
        if key.kind == "mark":  # a spread or a computed key may replace any member before it
            members.clear()
            is_whole = False
            continue
        has_colon = len(item) > 1 and item[1].is_mark(":")
        try:
            members[key.text] = literal(item[2:] if has_colon else item, constants)
        except NotLiteralError:
            members.pop(key.text, None)
            is_whole = False
    return members, is_whole


def _only_bracket(tokens: list[Token]) -> list[list[Token]]:
    items, end = items_in_brackets(tokens, 0)
    if end != len(tokens):
        raise NotLiteralError
    return items


def _scalar(token: Token, constants: dict[str, str]) -> Any:
    if token.kind == "string":
        return token.text
    if token.kind == "name" and token.text in _WORDS:
        return _WORDS[token.text]
    if token.kind == "name" and token.text in constants:
        return constants[token.text]
    if token.kind != "number":
        raise NotLiteralError
    try:
        number = float(token.text)
    except ValueError:
        raise NotLiteralError from None
    return int(number) if number.is_integer() else number
