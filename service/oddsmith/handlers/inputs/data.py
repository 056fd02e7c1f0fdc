"""Rows that are ready to open as a table, along with their request's validated options."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from oddsmith.readers.compression import NamedFile, Packed
from oddsmith.readers.formats import open_table, plain_numerals
from oddsmith.readers.npy import ArrayTable
from oddsmith.readers.parts import open_parts
from oddsmith.readers.table import Known, Table
from oddsmith.schemas.options import ReadOptions

DataOptions = TypeVar("DataOptions", bound=ReadOptions)


@dataclass
class Data(ABC, Generic[DataOptions]):
    """All that a handler sees of a request's rows and options, under any protocol."""

    options: DataOptions

    @abstractmethod
    def table(self, known: Known | None = None) -> Table:
        """Open the rows. `known` describes the model that is to score them."""

    def rows_in_memory(self) -> int | None:
        """At most how many rows there are, or None if they are still in a file."""
        return None


@dataclass
class FileData(Data[DataOptions]):
    file: Packed
    charset: str | None

    def table(self, known: Known | None = None) -> Table:
        return open_table(self.file, self.options, known, self.charset)


@dataclass
class SourceData(Data[DataOptions]):
    files: list[NamedFile]
    digest: str

    def table(self, known: Known | None = None) -> Table:
        return open_parts(self.files, self.options, known)


@dataclass
class ArrayData(Data[DataOptions]):
    array: NDArray[Any]

    def table(self, known: Known | None = None) -> Table:
        return ArrayTable(lambda: self.array, plain_numerals(self.options, known))

    def rows_in_memory(self) -> int:
        return len(self.array)
