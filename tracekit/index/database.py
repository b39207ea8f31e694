"""The four SQL views, in an in-memory DuckDB. A database file would lock every other process out."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import duckdb

from tracekit.core.errors import TracekitError
from tracekit.core.progress import counted
from tracekit.index.catalog import Catalog
from tracekit.index.tables import COLUMNS, ROWS, shard_part, sql_path, sql_text

# The parts of `marks` or `verdicts`, which grading supplies.
GradedParts = Callable[[duckdb.DuckDBPyConnection, str], list[Path]]

_Result = TypeVar("_Result")
_HEARTBEAT_SECONDS = 0.1
VIEWS = ("runs", "exchanges", "tool_calls", "verdicts")


class Rows(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


class Database:
    def __init__(self, catalog: Catalog, graded_parts: GradedParts) -> None:
        self._catalog, self._graded_parts = catalog, graded_parts
        offline = {
            "autoinstall_known_extensions": False,
            "temp_directory": str(catalog.cache.folder / "spill"),
        }
        self.connection = duckdb.connect(config=offline)  # type: ignore[arg-type]
        self.connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; CREATE SCHEMA parts")
        self._loaded: set[str] = set()
        for table, columns in COLUMNS.items():
            nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in map(str.split, columns.split(", ")))
            self.connection.execute(f"CREATE VIEW parts.{table} AS SELECT {nulls}, '' AS shard WHERE false")
        self._define_views()

    def query(self, sql: str) -> Rows:
        self._prepare(sql)
        if (cursor := self._interruptibly(partial(self.connection.execute, sql))) is None:
            raise TracekitError('the query is empty; try "from runs"')
        batches = iter(partial(self._interruptibly, partial(cursor.fetchmany, 4096)), []) if cursor.description else ()
        return Rows([column[0] for column in cursor.description or ()], chain.from_iterable(batches))

    def write_parquet(self, sql: str, path: Path) -> None:
        """DuckDB writes it, so that the columns keep their types."""
        self._prepare(sql)
        if (relation := self._interruptibly(partial(self.connection.sql, sql))) is None:
            raise TracekitError("the SQL gives no rows to write; end it with a SELECT")
        self._interruptibly(partial(relation.write_parquet, str(path), compression="zstd"))

    def _interruptibly(self, work: Callable[[], _Result]) -> _Result:
        """DuckDB looks for Ctrl-C only between tasks, and one task may be the whole query."""
        with _readable_errors(), ThreadPoolExecutor(1) as thread:
            running = thread.submit(work)
            try:
                while not wait([running], _HEARTBEAT_SECONDS).done:
                    self._catalog.progress("Querying", 0, 0)  # whoever has stopped waiting raises from this
            finally:
                while not running.done():
                    self.connection.interrupt()
                    wait([running], _HEARTBEAT_SECONDS)
            return running.result()

    def _prepare(self, sql: str) -> None:
        """Load the parts that a query could read, and no others."""
        wanted = {table for table in VIEWS if re.search(rf"\b{table}\b", sql, re.I)}
        with _readable_errors():
            for table in wanted.union(["marks"] * ("runs" in wanted)) - self._loaded:
                self._load(table)

    def matching(self, condition: str) -> set[str]:
        """The ids of the runs for which an SQL condition over the `runs` view holds."""
        return {row[0] for row in self.query(f"SELECT id FROM runs WHERE (\n{condition}\n)").rows}

    def narrow(self, run_ids: list[str]) -> None:
        """Leave all but these runs out of the views."""
        ids = sql_text(" ".join(run_ids))
        self.connection.execute(f"CREATE TABLE parts.chosen AS SELECT unnest(string_split({ids}, ' ')) AS chosen_id")
        self._define_views("WHERE {} IN (FROM parts.chosen)")

    def _load(self, table: str) -> None:
        catalog, paths = self._catalog, []
        if table in ROWS:
            for shard in counted(catalog.shards, f"Indexing {table}", catalog.progress):
                paths.append(shard_part(self.connection, shard, table))
        else:
            paths = self._graded_parts(self.connection, table)
        if paths:
            files = ", ".join(map(sql_path, paths))
            self.connection.execute(
                f"CREATE OR REPLACE VIEW parts.{table} AS FROM read_parquet([{files}], hive_partitioning = false)"
                + self._without_copies("id" if table == "runs" else "run")
            )
        self._loaded.add(table)

    def _without_copies(self, column: str) -> str:
        catalog = self._catalog
        copies = [
            sql_text(catalog.shards[number].key + run.id)
            for number, listing in enumerate(catalog.listings)
            for run in listing.runs
            if catalog.places[run.id][0] != number
        ]
        return f" WHERE shard || {column} NOT IN ({', '.join(copies)})" if copies else ""

    def _define_views(self, narrowing: str = "") -> None:
        of_run = narrowing.format("run")
        moment = "make_timestamp((started_at * 1e6)::BIGINT) AS started_at"
        self.connection.execute(f"""
            CREATE OR REPLACE VIEW runs AS
                SELECT r.* EXCLUDE (shard) REPLACE ({moment}, facts::JSON AS facts),
                    verdict, failure_mode, category
                FROM parts.runs r LEFT JOIN parts.marks m ON m.run = r.id {narrowing.format("r.id")};
            CREATE OR REPLACE VIEW exchanges AS
                SELECT * EXCLUDE (shard) REPLACE ({moment}) FROM parts.exchanges {of_run};
            CREATE OR REPLACE VIEW tool_calls AS SELECT * EXCLUDE (shard) FROM parts.tool_calls {of_run};
            CREATE OR REPLACE VIEW verdicts AS SELECT * EXCLUDE (shard) FROM parts.verdicts {of_run};
        """)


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
