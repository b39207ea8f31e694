"""The terminal browser, `tracekit browse`.

`state` reads and grades the project on a background thread, and `app` hands each new `ProjectState` to the `screens`.
Every screen is a `Pager` over a list of `Block`s, which are drawn only when they come into view. The modules under
`pages` turn runs into blocks. Recorded text reaches the screen through `text.plain`, never as markup.
"""
