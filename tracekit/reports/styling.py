"""Styling recorded text by its kind (Markdown, code or a diff), for `show` and the browser."""

from tracekit.reports.highlighting import highlight_code, highlight_diff
from tracekit.transcripts.display.bodies import Body, Styled


def style_body(body: Body) -> list[Styled]:
    # Colouring could part the two characters of a Windows line break.
    text = body.text.replace("\r\n", "\n").strip("\n")
    match body.kind:
        case "markdown":
            # The parser takes some 40 ms to load, and `show` in a pipe has no use for it.
            from tracekit.reports.markdown_text import render_markdown

            return render_markdown(text)
        case "code":
            return highlight_code(text, body.language)
        case "diff":
            return highlight_diff(text)
        case "harness":
            return [(text, "dim")]
        case "text":
            return [(text, "")]
