"""Writing data for other tools: runs for `tracekit export`, and the rows of a query for `tracekit sql`."""
