"""Checking and changing what a store holds."""
