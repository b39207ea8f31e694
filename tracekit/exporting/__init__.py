"""Runs and rows, for other tools."""
