"""Tables of results, as CSV, Parquet or NPZ, written a batch of rows at a time."""

import json
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.version import __version__
from fourierscat.io.files import atomic_write, suffix_of
from fourierscat.io.text import as_inert_text, as_typed

TABLE_SUFFIXES = (".csv", ".parquet", ".npz")
FORMAT_VERSION = 2
_VALUES_PER_BATCH = {".csv": 2**19, ".npz": 2**19, ".parquet": 2**22}
_OVERHEAD_VALUES = 200  # arrays take memory of their own, about as much as this many values


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows: facts such as `file` by name, and then a matrix of features."""

    facts: dict[str, Array]
    features: Array


@dataclass(frozen=True, eq=False)
class FeatureTable(Rows):
    """What `read_features` returns. `metadata` has the parameters and version that made it."""

    names: list[str]
    metadata: dict[str, Any]


def check_table_path(path: str | os.PathLike) -> None:
    if suffix_of(path) not in TABLE_SUFFIXES:
        raise InputError(f"cannot write {path}: its name must end in {', '.join(TABLE_SUFFIXES)}")


def metadata_path(path: str | os.PathLike) -> Path:
    return Path(f"{path}.json")


def write_table(
    path: str | os.PathLike,
    rows: Callable[[], Iterator[Rows]],
    names: Sequence[str] = (),
    metadata: dict[str, Any] | None = None,
) -> None:
    """Write `rows()`, which must yield at least once. A CSV's metadata goes in a file beside it."""
    check_table_path(path)
    suffix = suffix_of(path)
    versions = {"format_version": FORMAT_VERSION, "fourierscat_version": __version__}
    described = json.dumps(versions | (metadata or {}), indent=1)

    def batches() -> Iterator[Rows]:
        return _rebatch(rows(), _VALUES_PER_BATCH[suffix])

    with atomic_write(path) as file:
        if suffix == ".npz":
            _write_npz(file, batches, names, described)
        else:
            _write_arrow(file, batches(), names, described, as_csv=suffix == ".csv")
    if suffix == ".csv" and metadata is not None:
        with atomic_write(metadata_path(path)) as file:
            file.write(described.encode())


def _rebatch(rows: Iterator[Rows], n_values: int) -> Iterator[Rows]:
    def joined() -> Rows:
        facts = {
            name: np.concatenate([each.facts[name] for each in held]) for name in held[0].facts
        }
        return Rows(facts, np.concatenate([each.features for each in held]))

    held: list[Rows] = []
    size = 0
    for each in rows:
        held.append(each)
        size += each.features.size + _OVERHEAD_VALUES
        if size >= n_values:
            yield joined()
            held = []
            size = 0
    if held:
        yield joined()


def _printable(text: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _heading(name: str) -> str:
    """A column of scores is named by a user's label, which may hold anything."""
    text = as_inert_text(name)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,"\r\n]', text) else text


def _write_arrow(
    file: BinaryIO, batches: Iterator[Rows], names: Sequence[str], metadata: str, as_csv: bool
) -> None:
    import pyarrow as pa

    # Built from buffers, because `pyarrow.array` imports pandas, which takes longer than the job.
    def column(values: Array) -> Any:
        buffers: list[Any]
        if values.dtype.kind in "fiu":
            kind = pa.from_numpy_dtype(values.dtype)
            buffers = [np.ascontiguousarray(values)]
        else:
            texts = map(_printable, map(str, values.tolist()))
            encoded = [(as_inert_text(text) if as_csv else text).encode() for text in texts]
            offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
            kind = pa.string()
            buffers = [offsets, b"".join(encoded)]
        return pa.Array.from_buffers(kind, len(values), [None, *map(pa.py_buffer, buffers)])

    writer = None
    try:
        for batch in batches:
            columns = [*batch.facts.values(), *batch.features.T.copy()]
            table = pa.RecordBatch.from_arrays(
                list(map(column, columns)), [*batch.facts, *map(_printable, names)]
            )
            if writer is None and as_csv:
                import pyarrow.csv

                file.write((",".join(map(_heading, table.schema.names)) + "\n").encode())
                options = pyarrow.csv.WriteOptions(include_header=False)
                writer = pyarrow.csv.CSVWriter(file, table.schema, write_options=options)
            elif writer is None:
                import pyarrow.parquet

                schema = table.schema.with_metadata({"fourierscat": metadata})
                writer = pyarrow.parquet.ParquetWriter(
                    file, schema, use_dictionary=False, write_statistics=False
                )
            writer.write_batch(table)
    finally:
        if writer is not None:
            writer.close()


def _write_npz(
    file: BinaryIO, batches: Callable[[], Iterator[Rows]], names: Sequence[str], metadata: str
) -> None:
    facts: dict[str, list[Array]] = {}
    n_rows = 0
    for batch in batches():  # an array's header needs its size, so this takes two passes
        n_rows += len(batch.features)
        for name, values in batch.facts.items():
            facts.setdefault(name, []).append(values)
    arrays = {name: np.concatenate(parts) for name, parts in facts.items()}
    arrays |= {"columns": np.array(names, str), "metadata": np.array(metadata)}
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(
                    member, array.astype(str) if array.dtype == object else array
                )
        with archive.open("features.npy", "w", force_zip64=True) as member:
            shape = n_rows, len(names)
            header = {"descr": batch.features.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(member, header)
            for batch in batches():
                member.write(batch.features.tobytes())


def read_features(path: str | os.PathLike) -> FeatureTable:
    """Read a CSV, Parquet or NPZ table that `extract` wrote.

    Returns
    -------
    FeatureTable
        `features` is `(rows, columns)`, and `names` lists the columns. `facts` holds `(rows,)`
        arrays by name: `file`, `duration` in seconds, `rate` in Hz and, for windows, `start` and
        `end` in seconds. `metadata` has the parameters and the version that made the table.
    """
    read = _read_npz if suffix_of(path) == ".npz" else _read_arrow
    try:
        facts, features, names, metadata = read(path)
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path} as a feature table: {error}") from None
    try:
        described = dict(json.loads(metadata))
    except (ValueError, TypeError):
        holder = metadata_path(path) if suffix_of(path) == ".csv" else path
        raise InputError(
            f"the parameters in {holder} are damaged; "
            + ("delete it to read the table without them" if holder != path else "extract again")
        ) from None
    return FeatureTable(facts, features, names, described)


def _read_npz(path: str | os.PathLike) -> tuple[dict[str, Array], Array, list[str], str]:
    with np.load(path) as archive:
        arrays = dict(archive)
    features, names, metadata = (arrays.pop(key) for key in ("features", "columns", "metadata"))
    return arrays, features, names.tolist(), metadata.item()


def _read_arrow(path: str | os.PathLike) -> tuple[dict[str, Array], Array, list[str], str]:
    import pyarrow.csv
    import pyarrow.parquet

    if is_csv := suffix_of(path) == ".csv":
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(block_size=2**26),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types={"file": "string"}),
        )
        sidecar = metadata_path(path)
        metadata = sidecar.read_text("utf-8-sig", "replace") if sidecar.exists() else "{}"
    else:
        table = pyarrow.parquet.read_table(path)
        metadata = table.schema.metadata[b"fourierscat"].decode()
    columns = {name: values.to_numpy() for name, values in zip(table.column_names, table.columns)}
    facts = {
        n: columns.pop(n) for n in ("file", "duration", "rate", "start", "end") if n in columns
    }
    facts["file"] = np.array([as_typed(name) if is_csv else name for name in facts["file"]])
    return facts, np.stack(list(columns.values()), axis=1), list(columns), metadata
