"""Everything that is derived from the store, kept in its `.cache/` folder.

The store's files are grouped into `shards`, which `decoding` turns into transcripts. The `catalog` lists their runs and
opens them. `database` offers them to SQL, through the Parquet files that `tables` writes.
"""
