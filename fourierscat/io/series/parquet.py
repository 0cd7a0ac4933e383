"""Parquet tables of series. They become CSV text, so that one reader finds the columns of both."""

import os
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fourierscat.core.errors import InputError

_CHARACTERS_PER_CELL = 16


def parquet_as_text(path: str | os.PathLike, size: int) -> Iterator[str]:
    """Yield whole lines, about `size` characters at a time, and never a scrap."""
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            n_rows = max(size // _CHARACTERS_PER_CELL // max(len(file.schema_arrow), 1), 1000)
            held = ""
            for batch in file.iter_batches(n_rows, use_threads=False):
                sink = pa.BufferOutputStream()
                pyarrow.csv.write_csv(
                    _in_seconds(batch), sink, pyarrow.csv.WriteOptions(include_header=not held)
                )
                if held and len(batch) == n_rows:
                    yield held
                    held = ""
                held += sink.getvalue().to_pybytes().decode()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from None
    yield held


def _in_seconds(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A duration would be written as a bare count of its own unit."""
    for at, column in enumerate(batch.columns):
        if pa.types.is_duration(column.type):
            ticks = column.cast(pa.duration("ns")).cast("int64").cast("float64", safe=False)
            batch = batch.set_column(at, batch.schema.names[at], pc.divide(ticks, 1e9))
    return batch
