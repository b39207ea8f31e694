"""What tracekit needs of the machine: worker processes, git, and files that appear whole."""
