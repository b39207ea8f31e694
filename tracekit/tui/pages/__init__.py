"""The pages: each module turns runs or results into the blocks that a screen shows."""
