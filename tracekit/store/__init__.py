"""The store: the files that hold recorded and imported runs. `docs/store-format.md` specifies them.

A *writer* writes a series of numbered files, its *segments*. A *lane* is the records gathered under one label. It is
one run, except that unlabelled traffic is split by conversation when it is read. A lane's *home* is the segment that
it began in. An *amendment* is a later file that adds records to a home. A body is stored as *pieces*, so that what
requests repeat is stored once in each file.

`layout` names the files, `homes` groups them, `frames` wraps their bytes, and `records` defines what is inside.
`writer` and `reader` are the ways in and out. `limits` bounds what a file may cost to read, `publishing` makes several
files appear at once, and `clock` keeps them in order.
"""
