"""Wire formats: how bodies are compressed and framed, whichever provider sent them. Nothing here does I/O."""
