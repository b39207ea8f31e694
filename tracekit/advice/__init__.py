"""Help with the graders themselves: `audit` tests them, `fix` corrects them, and `init` writes the first ones."""
