"""A number in a mention is found however it is grouped, with its own sign, and never inside a longer number."""

import re

from tracekit.checks.text.characters import CURRENCY_SIGNS
from tracekit.core.lazy_regex import lazy_regex

CURRENCY = f"[{CURRENCY_SIGNS}]"
# Such as $ or US$, which may stand between a minus sign and its digits.
CURRENCY_PREFIX = rf"[a-z]{{0,2}}{CURRENCY}[^\S\n]?"

# Between a digit and a group of three, these characters always join the two into one number.
_JOINER = "[,'\u2009\u202f]"
_LATEX_JOINER = r"\{,\}|\\,"
# A space or an underscore may also separate two numbers, as in run_42_001, so it is read both ways.
_GROUP_SEPARATOR = f"(?:{_JOINER}|[_ ]|{_LATEX_JOINER})?"
# After these a hyphen joins the parts of a range, a date or an id, or is half of a dash.
_BEFORE_A_HYPHEN = lazy_regex(rf"(?:[0-9a-zß-ԯ%°)\]_-]|[0-9] ?{CURRENCY}|[0-9]['\"]|\+/|[ap]\.m\.)\Z")
_HYPHEN_AT_END = lazy_regex(rf"-(?:{CURRENCY_PREFIX}|[a-z]{{2}}(?=\$))?\Z")
_LOOK_BACK = 6


def number_source(number: str, *, is_money: bool = False) -> str:
    """Make the pattern for an unsigned number, in any grouping and with any trailing zeros."""
    digits, _, decimals = number.replace(",", "").partition(".")
    if is_money:  # $50.00 is $50, and can't be a version
        decimals = decimals.rstrip("0")
    if not decimals:
        ending = r"(?:\.0+)?"
    elif decimals.endswith("0"):
        ending = rf"\.{decimals}"  # 1.10 may be a version, which 1.100 is not
    else:
        ending = rf"\.{decimals}0*"
    return f"(?:{'|'.join(_groupings(digits))}){ending}"


def _groupings(digits: str) -> list[str]:
    """Return a pattern for each way in which the digits may be grouped."""
    first_length = len(digits) % 3 or 3
    groups = [digits[:first_length], *re.findall("...", digits[first_length:])]
    groupings = [_GROUP_SEPARATOR.join(groups)]
    if len(groups) > 2:  # a single dot would be a decimal point
        groupings.append(r"\.".join(groups))
    if len(digits) > 5:  # the Indian grouping: 12,34,567
        groupings.append(re.sub(r"(?<=\d)(?=(\d\d)*\d{3}$)", ",", digits))
    return groupings


def left_boundary(number: str, *, has_a_unit: bool) -> str:
    """Make the pattern that keeps a number from following a digit or a decimal point."""
    boundary = r"(?<![0-9])(?<![0-9\s$(=-]\.)(?<!^\.)"
    # A comma joins digits only before a group of three; otherwise it separates the items of a list.
    if len(number.replace(",", "").partition(".")[0]) % 3 == 0:
        boundary += rf"(?<![0-9]{_JOINER})(?<![0-9]\{{,\}})(?<![0-9]\\,)"
    elif has_a_unit:  # in 2,5% it is a decimal comma
        boundary += "(?<![0-9],)"
    return boundary


def right_boundary(*, may_have_more_groups: bool) -> str:
    """Make the pattern that keeps a number from being followed by a digit or by decimals."""
    boundary = r"(?![0-9]|\.[0-9])"
    if may_have_more_groups:
        boundary += f"(?!(?:{_JOINER}|{_LATEX_JOINER})[0-9]{{3}}(?![0-9]))"
    return boundary


def is_minus_sign(text: str, position: int) -> bool:
    """Say whether the hyphen at this position, which comes before a number, makes it negative."""
    return not _BEFORE_A_HYPHEN.search(text, max(position - _LOOK_BACK, 0), position)


def follows_minus_sign(text: str, position: int) -> bool:
    """Say whether the amount that starts at this position is negative, as 50 is in -50 and -$50."""
    hyphen = _HYPHEN_AT_END.search(text, max(position - _LOOK_BACK, 0), position)
    return hyphen is not None and is_minus_sign(text, hyphen.start())
