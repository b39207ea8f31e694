"""What the app shows, worked out without it."""
