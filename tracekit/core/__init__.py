"""The words that every package shares: exchanges, runs, transcripts, verdicts and settings."""
