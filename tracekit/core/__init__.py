"""What every package shares: exchanges, runs, transcripts, outcomes, errors and settings, and a little plumbing."""
