"""Seeded tables, and the many ways to save one."""

import csv
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

WORDS = ["north", "NA", "south, far", 'the "east"', "two\nlines", "a;b|c", "Zürich"]


def draw_table(rng, words):
    """Names, and rows that start with the label. With `words` it has a category and blanks too."""
    numbers = rng.randint(2, 4)
    names = ["y", *(f"n{at}" for at in range(numbers)), *["region"] * words]
    rows = []
    for at in range(rng.randint(30, 60)):
        row = [at % 2, *(round(rng.gauss(at % 2, 3), 2) for _ in range(numbers))]
        if words and at % 9 == 5:
            row[rng.randint(1, numbers)] = None
        rows.append([*row, rng.choice(WORDS)] if words else row)
    return names, rows


def as_text(rng, names, rows):
    """Delimited text in a random dialect. It has a header where it has words, or by chance."""
    words = isinstance(rows[0][-1], str)
    delimiter = rng.choice(",;\t|" if words else ",;\t| ")
    decimal = rng.choice(".,") if delimiter in ";\t" else "."
    missing = rng.choice(["", "NA", "null", "?"])
    trailing = [""] * rng.choice([0, 0, 2]) * (delimiter != " ")
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])

    def spelt(cell):
        if isinstance(cell, float):
            return str(cell).replace(".", decimal)
        return missing if cell is None else cell

    def line(cells):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerow(
            [*map(spelt, cells), *trailing]
        )
        return text.getvalue().removesuffix("\r\n")

    lines = [line(row) for row in rows]
    for filler in rng.sample(["", delimiter * 2, "# checked", "  "], 2):
        lines.insert(rng.randint(1, len(lines)), filler)
    if words or rng.random() < 0.5:
        lines[:0] = [*rng.choice([[], ["Survey results", ""], [f"sep={delimiter}"]]), line(names)]
    ends = rng.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
    data = "".join(text + rng.choice(ends) for text in lines).encode(
        rng.choice(["utf-8", "utf-8-sig"])
    )
    return gzip.compress(data, mtime=0) if rng.random() < 0.2 else data


def as_parquet(rng, names, rows):
    file, table = io.BytesIO(), pa.table(list(map(list, zip(*rows, strict=True))), names)
    packing = rng.choice(["none", "snappy", "zstd"])
    pq.write_table(table, file, row_group_size=rng.randint(5, 99), compression=packing)
    return file.getvalue()


def as_json(rng, names, rows):
    objects = [dict(zip(names[1:], row[1:], strict=True)) for row in rows]
    instances = rng.choice([objects, [row[1:] for row in rows]])
    return json.dumps({"instances": instances, "labels": [row[0] for row in rows]}).encode()


def as_npy(rng, names, rows):
    file = io.BytesIO()
    np.save(file, np.array(rows, rng.choice(["<f8", ">f8"]), order=rng.choice("CF")))
    return file.getvalue()


def as_libsvm(rng, names, rows):
    first, end = rng.randint(0, 1), rng.choice(["\n", " \r\n", " # note\n"])
    lines = (
        " ".join([str(label), *(f"{index}:{x}" for index, x in enumerate(cells, first) if x)])
        for label, *cells in rows
    )
    return "".join(line + end for line in lines).encode()


def writers(words):
    """The formats that can hold such a table."""
    return [as_text, as_parquet, as_json] + ([] if words else [as_npy, as_libsvm])
