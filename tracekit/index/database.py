"""The four SQL views, in an in-memory DuckDB. A database file would lock every other process out."""

import re
import weakref
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import duckdb
import msgspec

from tracekit.core.errors import TracekitError
from tracekit.core.progress import counted
from tracekit.index.catalog import Catalog
from tracekit.index.tables import COLUMNS, TRANSCRIPT_TABLES, sql_path, sql_text, table_file, transcript_rows
from tracekit.store.tags import read_tags

# Returns the Parquet files of `run_results` or `check_results`, which grading supplies. They hold at least the runs
# with the given ids, or with None, all.
ResultFiles = Callable[[duckdb.DuckDBPyConnection, str, Collection[str] | None], list[Path]]
_Result = TypeVar("_Result")

_HEARTBEAT_SECONDS = 0.1
_ROWS_PER_FETCH = 4096

# Each view, with the tables that it reads.
VIEWS = {
    "runs": ("runs", "run_results", "tags"),
    "exchanges": ("exchanges",),
    "tool_calls": ("tool_calls",),
    "verdicts": ("check_results",),
}
# A condition reads a run's result by a column's name, or else through a star, `COLUMNS` or a position.
_MAY_READ_RESULTS = re.compile(rf"\b({'|'.join(COLUMNS['run_results'])}|columns)\b|[*#]", re.I)


class Rows(NamedTuple):
    """The result of a query. Its rows are fetched as they are read."""

    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


class Database:
    """The SQL views of a catalog's runs. A table is loaded when a query first names a view that reads it."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, catalog: Catalog, result_files: ResultFiles) -> None:
        self.connection = connection
        self._catalog = catalog
        self._result_files = result_files
        self._loaded_tables: set[str] = set()
        self._chosen_ids: list[str] | None = None

    @classmethod
    def connect(cls, catalog: Catalog, result_files: ResultFiles) -> "Database":
        offline = {
            "autoinstall_known_extensions": False,
            "temp_directory": str(catalog.cache.private_folder / "spill"),
        }
        connection = duckdb.connect(config=offline)  # type: ignore[arg-type]
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; CREATE SCHEMA cached")
        for table, columns in COLUMNS.items():
            nulls = ", ".join(f"NULL::{sql_type} AS {name}" for name, sql_type in columns.items())
            connection.execute(f"CREATE VIEW cached.{table} AS SELECT {nulls}, '' AS shard WHERE false")
        connection.execute("CREATE TABLE cached.tags (tagged VARCHAR, tags VARCHAR[], notes VARCHAR[])")
        database = cls(connection, catalog, result_files)
        database._define_views()
        return database

    def query(self, sql: str) -> Rows:
        self._load_tables(_tables_named_in(sql))
        return self._execute(sql)

    def _execute(self, sql: str) -> Rows:
        cursor = self._interruptibly(partial(self.connection.execute, sql))
        if cursor is None:
            raise TracekitError('the query is empty; try "from runs"')
        if not cursor.description:
            return Rows([], iter(()))
        return Rows([column[0] for column in cursor.description], self._fetch(cursor))

    def relation(self, sql: str, parameters: object = None) -> duckdb.DuckDBPyRelation:
        """Return a query as a lazy relation, which outlives this object."""
        self._load_tables(_tables_named_in(sql))
        relation = self._interruptibly(partial(self.connection.sql, sql, params=parameters))
        if relation is None:
            raise TracekitError('the SQL gives no rows; end it with a SELECT, or try "from runs"')
        # The relation, and any that is made from it, holds the connection. That must hold the catalog in turn, since
        # the files that it reads are in the catalog's lease.
        weakref.finalize(self.connection, lambda catalog: None, self._catalog)
        return relation

    def write_parquet(self, sql: str, path: Path) -> None:
        """Write a query's result. DuckDB does it, so that the columns keep their types."""
        self._load_tables(_tables_named_in(sql))
        relation = self._interruptibly(partial(self.connection.sql, sql))
        if relation is None:
            raise TracekitError("the SQL gives no rows to write; end it with a SELECT")
        self._interruptibly(partial(relation.write_parquet, str(path), compression="zstd"))

    def ids_where(self, condition: str, among: list[str] | None = None) -> set[str]:
        """Return the ids of the runs for which an SQL condition over the `runs` view holds.

        If only the runs `among` matter, the views may be narrowed to them, so that no others are graded.
        """
        tables = _tables_named_in(condition)
        if among is not None and not tables:
            self.narrow(among)
        tables.update(("runs", "tags"))
        if _MAY_READ_RESULTS.search(condition):
            tables.add("run_results")
        self._load_tables(tables)
        return {row[0] for row in self._execute(f"SELECT id FROM runs WHERE (\n{condition}\n)").rows}

    def narrow(self, run_ids: list[str]) -> None:
        """Leave all but these runs out of the views."""
        self._chosen_ids = run_ids
        ids = sql_text(" ".join(run_ids))
        self.connection.execute(f"CREATE TABLE cached.chosen AS SELECT unnest(string_split({ids}, ' ')) AS chosen_id")
        self._define_views(where="WHERE {run_id} IN (FROM cached.chosen)")

    def _fetch(self, cursor: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
        while batch := self._interruptibly(partial(cursor.fetchmany, _ROWS_PER_FETCH)):
            yield from batch

    def _interruptibly(self, work: Callable[[], _Result]) -> _Result:
        """Do the work on a thread. DuckDB looks for Ctrl-C only between tasks, and one may be the whole query."""
        with _readable_errors(), ThreadPoolExecutor(1) as thread:
            running = thread.submit(work)
            try:
                while not wait([running], _HEARTBEAT_SECONDS).done:
                    self._catalog.progress("Querying", 0, 0)  # a caller that has stopped waiting raises from this
            finally:
                while not running.done():
                    self.connection.interrupt()
                    wait([running], _HEARTBEAT_SECONDS)
            return running.result()

    def _load_tables(self, needed: set[str]) -> None:
        """Load what a query needs. If the cache is emptied before that or meanwhile, all is loaded again."""
        if self._catalog.renew_lease():
            self._loaded_tables.clear()
        try:
            with _readable_errors():
                for table in needed - self._loaded_tables:
                    if table == "tags":
                        self._load_tags()
                    else:
                        self._load_table(table)
        except TracekitError:
            if not self._catalog.renew_lease():
                raise
            self._loaded_tables.clear()
            self._load_tables(needed)

    def _load_tags(self) -> None:
        tags = read_tags(self._catalog.store)
        rows = [{"tagged": run, "tags": list(notes), "notes": list(notes.values())} for run, notes in tags.items()]
        if rows:
            # As one JSON text, since DuckDB takes Python's values in slowly.
            shape = '[{"tagged": "VARCHAR", "tags": ["VARCHAR"], "notes": ["VARCHAR"]}]'
            parsed = f"from_json({sql_text(msgspec.json.encode(rows).decode())}, '{shape}')"
            self.connection.execute(f"CREATE OR REPLACE TABLE cached.tags AS SELECT unnest({parsed}, max_depth := 2)")
        self._loaded_tables.add("tags")

    def _load_table(self, table: str) -> None:
        if table in TRANSCRIPT_TABLES:
            shards = counted(self._catalog.shards, f"Indexing {table}", self._catalog.progress)
            paths = [table_file(self.connection, shard, table, transcript_rows(shard, table)) for shard in shards]
        else:
            paths = self._result_files(self.connection, table, self._chosen_ids)
        if paths:
            files = ", ".join(map(sql_path, paths))
            where = self._without_copies("id" if table == "runs" else "run")
            source = f"read_parquet([{files}], hive_partitioning = false)"
            self.connection.execute(f"CREATE OR REPLACE VIEW cached.{table} AS FROM {source} {where}")
        self._loaded_tables.add(table)

    def _without_copies(self, id_column: str) -> str:
        """Return a WHERE clause that leaves out the later copies of any run, or "" if there are none."""
        catalog = self._catalog
        copies = []
        for number, listing in enumerate(catalog.listings):
            for run in listing.runs:
                first_shard, _ = catalog.places[run.id]
                if first_shard != number:
                    copies.append(sql_text(catalog.shards[number].key + run.id))
        if not copies:
            return ""
        return f"WHERE shard || {id_column} NOT IN ({', '.join(copies)})"

    def _define_views(self, where: str = "") -> None:
        """`where` is a clause for every view, with `{run_id}` in place of the column that names the run."""
        where_id = where.format(run_id="r.id")
        where_run = where.format(run_id="run")
        started_at = "make_timestamp((started_at * 1e6)::BIGINT) AS started_at"
        self.connection.execute(f"""
            CREATE OR REPLACE VIEW runs AS
                SELECT r.* EXCLUDE (shard, gaps, changed_files, verifier_status, parent, forked_at, first_prompt)
                    REPLACE ({started_at}, facts::JSON AS facts),
                    verdict, failure_mode, category, gaps, score, changed_files, verifier_status,
                    coalesce(t.tags, []) AS tags, map(coalesce(t.tags, []), coalesce(t.notes, [])) AS tag_notes,
                    parent, forked_at, first_prompt
                FROM cached.runs r LEFT JOIN cached.run_results g ON g.run = r.id
                    LEFT JOIN cached.tags t ON t.tagged = r.id {where_id};
            CREATE OR REPLACE VIEW exchanges AS
                SELECT * EXCLUDE (shard) REPLACE ({started_at}) FROM cached.exchanges {where_run};
            CREATE OR REPLACE VIEW tool_calls AS SELECT * EXCLUDE (shard) FROM cached.tool_calls {where_run};
            CREATE OR REPLACE VIEW verdicts AS SELECT * EXCLUDE (shard) FROM cached.check_results {where_run};
        """)


def _tables_named_in(sql: str) -> set[str]:
    """Return the tables that a query could read."""
    named_views = [view for view in VIEWS if re.search(rf"\b{view}\b", sql, re.I)]
    return {table for view in named_views for table in VIEWS[view]}


@contextmanager
def _readable_errors() -> Iterator[None]:
    try:
        yield
    except (duckdb.InterruptException, RuntimeError) as error:
        if "interrupt" not in str(error).lower():
            raise
        raise KeyboardInterrupt from None  # DuckDB has taken the signal for itself
    except duckdb.Error as error:
        hint = f"\nThe views are {', '.join(VIEWS)}." if isinstance(error, duckdb.CatalogException) else ""
        if isinstance(error, duckdb.BinderException):
            hint = '\n`tracekit sql "describe runs"` lists the columns of a view.'
        raise TracekitError(f"the SQL failed: {error}{hint}") from None
