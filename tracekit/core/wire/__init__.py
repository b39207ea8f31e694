"""How bytes are framed, compressed and spelled, whoever sent them. Nothing here does I/O."""
