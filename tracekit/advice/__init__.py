"""Help with the graders themselves: `tracekit audit` tests them, and `tracekit init` writes the first ones."""
