"""CSV, TSV, Parquet and JSON Lines files, through DuckDB.

DuckDB never guesses a type here, since its guesses round numbers and respell labels. A sample
settles what each column is, and a cell further down that does not fit is an error.
"""

import glob
import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import duckdb
import numpy as np

from fastsvm._resources import resolve_n_jobs
from fastsvm.io import _cells
from fastsvm.io._layout import find_layout
from fastsvm.io._streams import COMPRESSORS, reading

LAYOUT_LINES = 200
SAMPLE_CELLS, MIN_SAMPLE_ROWS = 100_000, 50
MAX_LINE_BYTES = 1 << 22
VECTOR_ROWS = 2048  # DuckDB hands over rows in multiples of this
CAUSES = {
    r"Expected Number of Columns: (\d+) Found: (\d+)": "{1} cells where the header has {0}",
    "unterminated quote": "a quote is not closed, or has text after it",
    "Invalid unicode": "it is not UTF-8; give its --encoding, such as cp1252",
    r"Malformed JSON.* (\d+): ([^.]*)": "it is not JSON Lines, near record {0}: {1}",
    "invalid state": "it mixes kinds of line end, or has a stray quote",
    "Maximum line size": f"a row is longer than {MAX_LINE_BYTES:,} bytes, or a quote is not closed",
}


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _file(path: Path) -> str:
    """A path that DuckDB takes for neither a pattern nor an address."""
    return _quoted(glob.escape(str(path.absolute())))


def _lines(text: Any) -> Iterator[str]:
    return iter(lambda: text.readline(MAX_LINE_BYTES), "")


def _trimmed(column: str) -> str:
    return f"trim({column}::VARCHAR, {_quoted(_cells.PADDING)})"


def _number(column: str, mark: str | None) -> str:
    """SQL for a cell as a number: NaN if it is missing, and infinity if it is something else."""
    cell, groups = _trimmed(column), _cells.GROUP_MARKS[mark] if mark else ""
    pattern = _quoted(_cells.NUMBERS[mark or "."])
    plain = f"translate({cell}, {_quoted('−' + (mark or '.') + groups)}, '-.')"
    slow = (
        f"CASE WHEN {column} IS NULL OR list_contains(missing_numbers(), lower({cell})) "
        f"THEN 'nan'::DOUBLE WHEN regexp_full_match({cell}, {pattern}) "
        f"THEN try_cast({plain} AS DOUBLE) END"
    )
    fast = "" if mark == "," else f"try_cast({column} AS DOUBLE), "
    return f"coalesce({fast}{slow}, 'inf'::DOUBLE)"


class Table:
    """A file of the given `form`: "csv", "parquet" or "json". `stack` holds it open."""

    def __init__(self, path: Path, form: str, spelling: _cells.Spelling, stack: ExitStack) -> None:
        self.where, self.spelling, self.notes = str(path), spelling, list[str]()
        self._path, self._stack, self._separator, self._n_skipped = path, stack, "", 0
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
            "threads": resolve_n_jobs(None),
        }
        self._database = stack.enter_context(duckdb.connect(config=settings))
        with self._explained():
            missing = ", ".join(map(_quoted, _cells.MISSING_NUMBER))
            self._database.execute(f"CREATE MACRO missing_numbers() AS [{missing}]")
            self._database.execute("SET enable_progress_bar = false")
            opener = {"csv": self._open_csv, "json": self._open_json, "parquet": self._open_parquet}
            names, self._source = opener[form]()
            self.names = [name.strip() or f"unnamed{k + 1}" for k, name in enumerate(names)]
            self.features, self._places = self.names, {name: k for k, name in enumerate(self.names)}
            n_rows = max(SAMPLE_CELLS // len(names), MIN_SAMPLE_ROWS)
            query = f"SELECT COLUMNS(*)::VARCHAR FROM {self._source} LIMIT {n_rows}"
            if not (rows := self._database.execute(query).fetchall()):
                raise _cells.NoRows(f"{path} has no rows.")
        self._sample = [_cells.filled(column) for column in zip(*rows, strict=True)]

    def holds_lists(self, name: str) -> bool:
        counts = self._sample[self._places[name]]
        return bool(counts) and all(map(_cells.NESTED, counts))

    def kind(self, name: str) -> str:
        """What a column seems to hold."""
        if self.holds_lists(name):
            raise ValueError(
                f"{self.where}, column {name!r} holds lists or objects. Spread it over several "
                "columns, or --ignore it."
            )
        return _cells.kind_of(self._sample[self._places[name]])

    def chunks(self, kinds: Mapping[str, str], n_rows: int | None = None) -> Iterator[Any]:
        """DataFrames of about `n_rows` rows, or one of all, with the columns that `kinds` names.

        Numbers are floats, with NaN where missing. The rest are strings without padding.
        """
        found = _cells.match_names(kinds, self.names, self.where, self.spelling.case_sensitive)
        numeric = {
            k: name for name, k in zip(kinds, found, strict=True) if kinds[name] == _cells.NUMBER
        }
        start = 0
        with self._explained():
            for query in self._queries(found, self._marks(numeric)):
                with suppress(duckdb.ConversionException):
                    for frame in self._frames(query + f" OFFSET {start}" * bool(start), n_rows):
                        frame.columns = list(kinds)
                        if (wrong := np.isinf(frame[[*numeric.values()]].to_numpy(float))).any():
                            row, column = np.argwhere(wrong)[0]
                            raise self._not_a_number([*numeric][column], start + row)
                        yield frame
                        start += len(frame)
                    return

    def _frames(self, query: str, n_rows: int | None) -> Iterator[Any]:
        result = self._database.cursor().execute(query)
        if n_rows is None:
            yield result.df()
        while n_rows and len(frame := result.fetch_df_chunk(-(-n_rows // VECTOR_ROWS))):
            yield frame

    def _queries(self, places: list[int], marks: Mapping[int, str | None]) -> Iterator[str]:
        """A quick query that fails at any oddly spelt number, and then one that cannot fail."""

        def select(numbers: Mapping[int, str], source: str) -> str:
            cells = (numbers.get(k) or f"coalesce({_trimmed(f'c{k}')}, '')" for k in places)
            named = ", ".join(f"{cell} AS r{k}" for k, cell in enumerate(cells))
            return f"SELECT {named} FROM {source}"

        if "," not in marks.values():
            yield select({k: f"c{k}::DOUBLE" for k in marks}, self._source)
        lists, numbers = ["*"], dict[int, str]()
        for mark in set(marks.values()):  # a list for each, since DuckDB plans long queries slowly
            group, name = [k for k in marks if marks[k] == mark], f"list{len(lists)}"
            cells = ", ".join(f"c{k}::VARCHAR" for k in group)
            lists.append(f"[{_number('cell', mark)} FOR cell IN [{cells}]] AS {name}")
            numbers |= {k: f"{name}[{at + 1}]" for at, k in enumerate(group)}
        yield select(numbers, f"(SELECT {', '.join(lists)} FROM {self._source})")

    def _marks(self, places: Collection[int]) -> dict[int, str | None]:
        if self.spelling.decimal:
            return dict.fromkeys(places, self.spelling.decimal)
        samples = {self.names[k]: self._sample[k] for k in places}
        marks = _cells.decimal_marks(samples, self.where, doubt_points=self._separator == ";")
        return {k: marks.get(self.names[k]) for k in places}

    def _not_a_number(self, place: int, row: int) -> ValueError:
        query = f"SELECT c{place}::VARCHAR FROM {self._source} LIMIT 1 OFFSET {row}"
        cell, name = self._database.execute(query).fetchall()[0][0], self.names[place]
        return ValueError(
            f"{self.where}, row {row + 1}, column {name!r}: {cell.strip()[:40]!r} is not a plain, "
            f"finite number. Correct it, or train with --categorical or --ignore for this column."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise ValueError(
                f"{self.where} is not {self.spelling.encoding or 'UTF-8'} text ({error}); give its "
                "--encoding, such as cp1252 or utf-16."
            ) from error
        except RuntimeError as error:
            if "Query interrupted" in str(error):  # DuckDB's word for Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except duckdb.Error as error:
            line, cause = re.search(r"Error on Line: (\d+)", str(error)), str(error).split("\n")[0]
            for pattern, wording in CAUSES.items():
                if found := re.search(pattern, str(error)):
                    cause = wording.format(*found.groups())
            where = f"{self.where}, line {int(line[1]) + self._n_skipped}" if line else self.where
            raise ValueError(f"{where}: {cause.rstrip('. ')}.") from error

    def _text(self) -> io.TextIOWrapper:
        stream = self._stack.enter_context(reading(self._path))
        return self._stack.enter_context(
            io.TextIOWrapper(stream, self.spelling.encoding or "utf-8-sig")
        )

    def _readable(self, text: Any, head: list[str], *, as_is: bool) -> str:
        """The file if DuckDB can read it as it is, else a copy of `head` and the rest of `text`."""
        suffix = self._path.suffix
        native = not self.spelling.encoding and (
            suffix == ".gz" or suffix.lower() not in COMPRESSORS
        )
        if as_is and native and self._path.is_file():
            return _file(self._path)
        copy = self._stack.enter_context(NamedTemporaryFile("w", encoding="utf-8"))  # noqa: SIM115
        lines = chain(head, _lines(text))
        copy.writelines("\n" if line.isspace() else line for line in lines)
        copy.flush()
        return _file(Path(copy.name))

    def _open_csv(self) -> tuple[list[str], str]:
        text = self._text()
        lines = list(islice(_lines(text), LAYOUT_LINES))
        if "\0" in "".join(lines[:1]):
            raise UnicodeError("it holds NUL characters")
        layout = find_layout(lines, self.where, self.spelling.separator, self.spelling.header)
        self._separator = layout.separator
        if layout.n_titles:
            self.notes.append(f"Skipped {layout.n_titles} lines above the table.")
        # DuckDB's versions count skipped lines differently, so it gets just one above the data.
        self._n_skipped = max(layout.n_lines - 1, 0)
        columns = [f"c{k}" for k in range(len(layout.names))]
        head = [layout.separator.join(columns) + "\n"] if layout.n_lines else []
        head += lines[layout.n_lines :]
        tidy = isinstance(text.newlines, str) and not any(line[:-1].isspace() for line in lines)
        file = self._readable(text, head, as_is=tidy and not self._n_skipped)
        types = ", ".join(f"{column}: 'VARCHAR'" for column in columns)
        cells = f"trim(concat({', '.join(columns)}))"
        return layout.names, (
            f"(FROM read_csv({file}, auto_detect=false, header={layout.n_lines > 0}, "
            f"delim={_quoted(layout.separator)}, quote='\"', escape='\"', columns={{{types}}}, "
            f"max_line_size={MAX_LINE_BYTES}, buffer_size={2 * MAX_LINE_BYTES}, "
            f"hive_partitioning=false) "
            f"WHERE CASE WHEN trim(c0) != '' THEN true ELSE {cells} != '' END)"
        )

    def _open_json(self) -> tuple[list[str], str]:
        text = self._text()
        start = text.buffer.peek(1)[:1]  # type: ignore[attr-defined]
        file = self._readable(text, [], as_is=start in b"[{")
        objects = f"read_json_objects({file}, hive_partitioning=false)"
        query = f"SELECT DISTINCT unnest(json_keys(json)) FROM {objects} ORDER BY 1"
        if not (names := [name for (name,) in self._database.execute(query).fetchall()]):
            raise ValueError(f"{self.where} has no JSON objects with fields.")
        paths = [_quoted("/" + name.replace("~", "~0").replace("/", "~1")) for name in names]
        rows = f"SELECT json_extract_string(json, [{', '.join(paths)}]) AS cells FROM {objects}"
        columns = ", ".join(f"cells[{k + 1}] AS c{k}" for k in range(len(names)))
        return names, f"(SELECT {columns} FROM ({rows}))"

    def _open_parquet(self) -> tuple[list[str], str]:
        self._path.stat()  # for Python's own message, if it is not there
        rows = f"read_parquet({_file(self._path)}, hive_partitioning=false)"
        names = self._database.sql(f"FROM {rows}").columns
        return names, f"{rows} AS file({', '.join(f'c{k}' for k in range(len(names)))})"
