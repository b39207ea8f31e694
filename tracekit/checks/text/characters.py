"""The characters that look or read alike: quotes, dashes, spaces and Unicode's normal forms."""

import unicodedata

from tracekit.core.lazy_regex import lazy_regex

SINGLE_QUOTES = "‘’‚‛ʼ´′"
DOUBLE_QUOTES = "“”„‟«»″"
DASHES = "‐‑‒–—―−﹘﹣－"
CURRENCY_SIGNS = "$¢£¥฿₠-₿"
# The scripts that put no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters.
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"

_INVISIBLE = lazy_regex("[\u00ad\u200b\u200e\u200f\u2060\ufe0f\ufeff]")
# NFKC would make 2² into 22, and would lose which spaces and commas group a number's digits.
_KEPT_FROM_NFKC = lazy_regex("([ª²³¹º¼-¾⁰-₟™⅐-⅟①-⓿\u2009\u202f]|，(?<=[0-9]，)(?=[0-9]))")
_LONG_DASH_BEFORE_NUMBER = lazy_regex(rf"[—―](?<!\w.)(?=[0-9{CURRENCY_SIGNS}])")
_WRAP_IN_UNSPACED = lazy_regex(rf"\n(?<=[{UNSPACED}]\n)(?=[{UNSPACED}])")
# A quoted line that wraps begins with >, which may be indented or nested.
SPACE_OR_WRAP = r"(?:\n(?: {0,8}>)+|\s)"
_SPACES = lazy_regex(rf"{SPACE_OR_WRAP}{{2,}}|[^\S ]")
_WIDE_SPACES = lazy_regex("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def with_plain_quotes(text: str) -> str:
    if text.isascii():
        return text
    return _replace_each(_replace_each(text, SINGLE_QUOTES, "'"), DOUBLE_QUOTES, '"')


def with_plain_dashes(text: str) -> str:
    if text.isascii():
        return text
    if "—" in text or "―" in text:
        # A long dash is punctuation, and must not turn into a minus sign.
        text = _LONG_DASH_BEFORE_NUMBER.sub("--", text)
    return _replace_each(text, DASHES, "-")


def _replace_each(text: str, characters: str, plain: str) -> str:
    for character in characters:  # many times quicker than `str.translate`
        text = text.replace(character, plain)
    return text


def in_normal_form(text: str) -> str:
    """Compose accents, spell out ligatures and full-width forms, and drop invisible characters."""
    if text.isascii():
        return text
    text = _INVISIBLE.sub("", text)
    if unicodedata.is_normalized("NFKC", text):
        return text
    parts = _KEPT_FROM_NFKC.split(text)
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    return "".join(parts)


def has_letters_in_another_form(text: str) -> bool:
    """Say whether the normal form of a text has other letters or digits, and not just other punctuation."""
    if text.isascii():
        return False
    return list(filter(str.isalnum, text)) != list(filter(str.isalnum, in_normal_form(text)))


def with_plain_characters(text: str) -> str:
    """Make quotes and dashes plain, in normal form. Spaces stay, since some of them group digits."""
    if text.isascii():
        return text
    return _unwrapped(in_normal_form(with_plain_dashes(with_plain_quotes(text))))


def with_ordinary_spaces(text: str) -> str:
    """Replace each no-break, thin or wide space with an ordinary one, and keep the lines."""
    return text if text.isascii() else _WIDE_SPACES.sub(" ", text)


def with_plain_spaces(text: str) -> str:
    """Replace each line break, and each run of any kind of space, with one space."""
    if text.isascii() and "\n" not in text and "\t" not in text and "  " not in text:
        return text
    return _SPACES.sub(" ", _unwrapped(text))


def _unwrapped(text: str) -> str:
    """Join the lines of an unspaced script, where a line break stands for nothing."""
    return text if text.isascii() or "\n" not in text else _WRAP_IN_UNSPACED.sub("", text)
