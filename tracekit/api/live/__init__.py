"""Putting a program or a script behind the proxy."""
