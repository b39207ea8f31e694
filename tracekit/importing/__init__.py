"""`tracekit import`: adding the runs that `importers` find in files to the store."""
