"""The parts of `bench_growth`.

`projects` makes the projects that grow. `commands` and `checks` say how each is used, and measure it. `meter` and
`client` are programs: the first reports a command's cost, and the second plays an agent.
"""
