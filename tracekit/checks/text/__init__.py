"""Text as models write it: with curly quotes, odd dashes and spaces, Markdown and JSON escapes.

`escapes`, `emphasis` and `characters` each remove one sort of difference. `phrases` finds a mention in what is left,
`second_reading` applies the same to patterns, and `overlap` compares two texts.
"""
