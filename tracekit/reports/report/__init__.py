"""The `report` command: pass rates, reliability, failure modes and the trend."""
