"""Calling a scenario's `function` in worker processes, which import its file once and run one trial at a time.

`targets` finds the file, `pool` starts the workers and hands trials to them, and `worker` is the program that they run.
"""
