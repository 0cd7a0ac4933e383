"""A table a column at a time, which for a large regular one is far quicker than row by row."""

from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from fourierscat.errors import InputError
from fourierscat.io.text import Table, as_typed
from fourierscat.signals import Array

_SMALLEST_FOR_ARROW = 20_000  # characters: below this, starting Arrow's reader costs the most


class Columns:
    """The cells of `Table.rows`. Arrow splits them if every row is whole and plain."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._arrow = self._split_with_arrow() if len(table.body) >= _SMALLEST_FOR_ARROW else None
        self.width = len(self._cells if self._arrow is None else self._arrow)

    def _split_with_arrow(self) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc
        import pyarrow.csv

        table = self._table
        width = len(table.header) or len(next(table.rows())[1])
        names = [str(at) for at in range(width)]
        try:
            found = pyarrow.csv.read_csv(
                pa.py_buffer(table.body.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=table.delimiter),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        # Empty rows, repeated headers and quotes after a space need the row-by-row reader's care.
        first = set(pc.unique(found[0]).to_pylist()) if table.header else {}
        if (
            pc.min(pc.utf8_length(pc.utf8_trim_whitespace(found[0]))).as_py() == 0
            or ' "' in table.body
        ):
            return None
        return (
            None if table.header[:1] and table.header[0] in map(as_typed, first) else found.columns
        )

    @cached_property
    def _cells(self) -> list[list[str]]:
        rows = [cells for _, cells in self._table.rows()]
        if not rows:
            raise InputError(f"{self._table.path} has no rows of values")
        width = max(map(len, rows))
        return [list(column) for column in zip(*(row + [""] * (width - len(row)) for row in rows))]

    def error(self, row: Any, cause: str) -> InputError:
        return self._table.error(next(islice(self._table.rows(), row, None))[0], cause)

    def text(self, at: int) -> list[str]:
        return (
            self._cells[at]
            if self._arrow is None
            else list(map(as_typed, self._arrow[at].to_pylist()))
        )

    def is_empty(self, at: int) -> bool:
        return not (self._arrow is not None and self._arrow[at][0].as_py().strip()) and not any(
            self.text(at)
        )

    def categories(self, at: int) -> tuple[list[str], Array]:
        """Return a column's distinct cells, in order of appearance, and each row's index there."""
        rows: Any
        if self._arrow is None:
            cells, rows = self._cells[at], slice(None)
        else:
            encoded = self._arrow[at].combine_chunks().dictionary_encode()
            cells, rows = (
                list(map(as_typed, encoded.dictionary.to_pylist())),
                np.from_dlpack(encoded.indices),
            )
        position: dict[str, int] = {}
        which = np.array([position.setdefault(cell, len(position)) for cell in cells])
        return list(position), which[rows]

    def numbers(self, at: int) -> Array:
        try:
            if self._arrow is None:
                return np.array(self._cells[at], float)
            return np.from_dlpack(self._arrow[at].combine_chunks().cast("float64"))
        except ValueError:
            cells = self.text(at)
        table, values = self._table, np.empty(len(cells))
        with_point = next((cell for cell in cells if "." in cell and "," not in cell), None)
        for row, cell in enumerate(cells):
            try:
                if with_point and "," in cell:
                    raise ValueError(
                        f"{cell!r} has a comma and {with_point!r} a point; write numbers one way"
                    )
                values[row] = table.parse(cell)
            except ValueError as cause:
                column = f" (column {table.header[at]})" if table.header else ""
                raise self.error(row, f"{cause}{column}") from None
        return values
