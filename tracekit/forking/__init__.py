"""`fork`: keeping a run's first rounds, and going live from there."""
