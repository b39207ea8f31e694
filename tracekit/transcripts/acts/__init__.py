"""This package works out what each call did: the commands that it ran, and the files that it read or edited."""
