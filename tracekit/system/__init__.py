"""What tracekit needs of the machine: worker processes, the garbage collector, git and files."""
