"""Read rows from Parquet files and from other tables in Arrow's format, in which Hugging Face datasets are held."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minimed.data.text import MAX_BYTES, MB
from minimed.errors import InputError, require_extra

BATCH_ROWS = 64  # few, so that a small file that unpacks to a huge one is refused before it fills the memory


def read_parquet(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the rows of a Parquet file. Raise InputError if it is damaged, or unpacks to more than the limit."""
    require_extra("datasets", f"{path}: Parquet", module="pyarrow")
    from pyarrow import ArrowException, parquet

    size = 0
    try:
        with path.open("rb") as file:
            for batch in parquet.ParquetFile(file).iter_batches(BATCH_ROWS):
                if (size := size + batch.nbytes) > MAX_BYTES:
                    raise InputError(f"{path}: unpacks to more than the limit of {MAX_BYTES // MB} MB. Split it.")
                yield from list_arrow_rows(batch)
    except (ArrowException, ValueError, OSError):
        raise InputError(f"{path}: the Parquet file is damaged. Export it again.") from None


def list_arrow_rows(table: Any) -> list[dict[str, Any]]:
    """Return the rows of an Arrow table or batch as dicts."""
    import pyarrow

    for index, field in enumerate(table.schema):
        if field.type == pyarrow.float32():  # by way of text, or 38.2 would be 38.20000076293945
            table = table.set_column(index, field.name, table.column(index).cast("string").cast("float64"))
        elif (kind := _avoid_nanoseconds(field.type)) != field.type:
            table = table.set_column(index, field.name, table.column(index).cast(kind, safe=False))
    return list(table.to_pylist())


def _avoid_nanoseconds(kind: Any) -> Any:
    """Return an Arrow type with microseconds in place of any nanoseconds, which only pandas can hold."""
    import pyarrow
    from pyarrow import types

    if types.is_struct(kind):
        return pyarrow.struct([field.with_type(_avoid_nanoseconds(field.type)) for field in kind])
    if types.is_list(kind):
        return pyarrow.list_(kind.value_field.with_type(_avoid_nanoseconds(kind.value_type)))
    if getattr(kind, "unit", None) != "ns":
        return kind
    if types.is_timestamp(kind):
        return pyarrow.timestamp("us", kind.tz)
    return pyarrow.duration("us") if types.is_duration(kind) else pyarrow.time64("us")
