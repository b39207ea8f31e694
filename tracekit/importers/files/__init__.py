"""From the bytes of a file, however it is packed or encoded, to its records, within limits of size and depth."""
