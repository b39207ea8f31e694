"""Making a value safe as a cell of CSV, which a spreadsheet may open and a terminal may show."""

from numbers import Number

from tracekit.core.text import printable

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def safe_cell(value: object) -> object:
    """Return a number or None as it is, and anything else as text that a spreadsheet or a terminal takes for text."""
    if value is None or isinstance(value, Number):
        return value
    text = printable(str(value))
    could_be_formula = text.startswith("\t") or text.lstrip().startswith(_FORMULA_STARTS)
    # A spreadsheet treats what follows an apostrophe as text.
    return f"'{text}" if could_be_formula else text
