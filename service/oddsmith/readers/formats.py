"""Opens a file as a table, whatever its format."""

from oddsmith.errors import InvalidError
from oddsmith.readers import npy, parquet
from oddsmith.readers.compression import Packed, refuse_other_kinds
from oddsmith.readers.libsvm import LibsvmTable, looks_like_libsvm
from oddsmith.readers.numerals import Numerals, missing_spellings
from oddsmith.readers.table import Known, Table
from oddsmith.readers.text.lines import Source
from oddsmith.readers.text.text_table import open_text
from oddsmith.schemas.options import ReadOptions

_OPTIONS = {
    "libsvm": {"format", "encoding", "skip_rows"},
    "parquet": {"format", "missing"},
    "npy": {"format", "missing"},
}


def open_table(
    file: Packed, options: ReadOptions, known: Known | None = None, charset: str | None = None
) -> Table:
    """Settle a file's shape. `known` is for a file to be scored; `encoding` beats `charset`."""
    if binary := _binary_format(file, options):
        _refuse_inapplicable(binary, options)
        missing = options.missing if options.missing or not known else known.reading.missing
        numerals = Numerals(missing=missing_spellings(missing))
        if binary == "npy":
            return npy.open_npy(file.path, numerals)
        return parquet.ParquetTable(file, numerals)
    refuse_other_kinds(file.head)
    file.measure()
    source = Source(file.open, options.encoding or charset or "utf-8")
    skip = options.skip_rows or 0
    if options.format == "libsvm" or (
        not options.format and looks_like_libsvm(source, skip, known)
    ):
        _refuse_inapplicable("libsvm", options)
        return LibsvmTable(source, skip, known)
    return open_text(source, options, known)


def _binary_format(file: Packed, options: ReadOptions) -> str | None:
    found = None
    if file.head.startswith(npy.MAGIC):
        found = "npy"
    elif file.head.startswith(parquet.MAGIC) and b"\0" in file.head:  # PAR1 may name a column.
        found = "parquet"
    if found and file.is_gzip:
        detail = f"The upload is {found} inside gzip, which is only for text. Send it unpacked."
        raise InvalidError("unsupported_format", detail)
    if options.format not in (None, found) and (found or options.format in ("npy", "parquet")):
        detail = (
            f"`format={options.format}` is given, but the file is {found or 'not that'}. Drop it."
        )
        raise InvalidError("bad_option", detail)
    return found


def _refuse_inapplicable(found: str, options: ReadOptions) -> None:
    for name in ReadOptions.model_fields:
        if getattr(options, name) is not None and name not in _OPTIONS[found]:
            cure = ", or set `format=table`" if found == "libsvm" else ""
            detail = f"`{name}` does not apply to the format `{found}`. Leave it out{cure}."
            raise InvalidError("inapplicable_option", detail)
