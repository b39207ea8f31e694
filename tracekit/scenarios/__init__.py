"""Recording the scenarios that have a stimulus: which to run and in what order, playing scripts, and the budget."""
