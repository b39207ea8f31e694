"""The functions that `import tracekit` gives. Programs are written against these, so they are only added to."""
