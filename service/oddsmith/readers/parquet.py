"""A Parquet file as a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oddsmith.errors import InvalidError, quote
from oddsmith.readers.compression import Packed
from oddsmith.readers.formats import plain_numerals, reading_of
from oddsmith.readers.npy import blank_non_numbers
from oddsmith.readers.table import Chunk, Known, Strays, Table, require_shape
from oddsmith.readers.text.arrow import to_mask, to_numpy
from oddsmith.readers.text.cells import ColumnCells
from oddsmith.readers.text.values import read_numbers, read_strings
from oddsmith.schemas.options import ReadOptions

_CHUNK_CELLS = 1 << 20
_LEAST_CELL_BYTES = 2
"""The least that a cell counts towards the size limit: equal values pack to almost nothing."""


class ParquetTable(Table):
    """A Parquet file. Columns that are not numeric are read as the text that CSV would hold."""

    def __init__(self, file: Packed, options: ReadOptions, known: Known | None) -> None:
        self._file = file
        with self._opened() as parquet:
            metadata, schema = parquet.metadata, parquet.schema_arrow
            groups = (metadata.row_group(at) for at in range(metadata.num_row_groups))
            unpacked = sum(group.total_byte_size for group in groups)
            # pandas stores a frame's unnamed index as a column.
            kept = {at: one for at, one in enumerate(schema) if "__index_level_" not in one.name}
        self._stored, fields = list(kept), kept.values()
        self.width = len(fields)
        require_shape(metadata.num_rows, self.width)
        file.require_room(max(unpacked, _LEAST_CELL_BYTES * metadata.num_rows * self.width))
        self.names: tuple[str, ...] = tuple(field.name.strip() for field in fields)
        self.text_columns = frozenset(at for at, one in enumerate(fields) if not _is_number(one))
        self.numerals = plain_numerals(options, known)
        self.reading = reading_of("parquet", self.numerals, header=True)

    def chunks(self, numbers: Sequence[int], strings: Sequence[int]) -> Iterator[Chunk]:
        start = 0
        with self._opened() as parquet:
            for batch in parquet.iter_batches(max(256, _CHUNK_CELLS // self.width)):
                if batch.num_rows:
                    yield self._chunk(batch.select(self._stored), numbers, strings).moved(start)
                    start += batch.num_rows
        require_shape(start, self.width)

    def _chunk(
        self, batch: pa.RecordBatch, numbers: Sequence[int], strings: Sequence[int]
    ) -> Chunk:
        values = np.empty((batch.num_rows, len(numbers)))
        strays: list[Strays] = []
        for position, column in enumerate(numbers):
            if column in self.text_columns:
                cells = ColumnCells(pa.table({str(column): self._text(batch, column)}))
                values[:, position, None], found = read_numbers(cells, [column], self.numerals)
                strays += found
            else:
                floats = batch[column].cast(pa.float64(), safe=False)
                gaps = to_mask(floats.is_null())
                values[:, position] = np.where(gaps, np.nan, to_numpy(floats, np.float64))
        strays += blank_non_numbers(values, numbers, 0, self.numerals)
        texts = tuple(read_strings(self._text(batch, column)) for column in strings)
        return Chunk(0, values, texts, tuple(strays))

    def _text(self, batch: pa.RecordBatch, column: int) -> pa.Array:
        try:
            text = batch[column].cast(pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            name = self.names[column]
            raise InvalidError(
                "bad_file",
                f"Column {quote(name)} is of the type {quote(batch[column].type)}, which is "
                "neither numbers nor text. Split it into columns, or name it in `ignore`.",
                column=name,
            ) from None
        text.validate(full=True)
        return pc.fill_null(text, "")

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        try:
            with (
                self._file.for_arrow() as file,
                pq.ParquetFile(
                    file,
                    buffer_size=self._file.read_bytes,
                    pre_buffer=False,
                    page_checksum_verification=True,
                ) as parquet,
            ):
                yield parquet
        except (pa.ArrowException, OSError, UnicodeError):
            detail = "The Parquet file is damaged or cut short. Write it and send it again."
            raise InvalidError("bad_file", detail) from None


open_file = ParquetTable


def _is_number(field: pa.Field) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return any(is_kind(field.type) for is_kind in kinds)
