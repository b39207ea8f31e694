"""A store with its graders and settings: the one way to select runs, and the one way to grade them."""
