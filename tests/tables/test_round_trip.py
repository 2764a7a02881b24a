"""Every cell of a random frame comes back, however pandas or the csv module wrote it."""

import csv
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from usvm_cli.files.source import Source
from usvm_cli.tables import batches, delimited, numerals
from usvm_cli.tables.layout import Expected

PIECES = [*',;|\t" \n\ré\ufffd\\#a', "\r\n", '""', ', "', "NA", "007", "1,250", "Total", 'x"', "id"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
ROWS = st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=8)
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": st.just("\r\n"),  # With "\n" alone, neither writer quotes a lone "\r".
    }
)
NAMES = ["id", "town, or city", "x"]


def write(names, rows, dialect, by_pandas):
    with Path("new.csv").open("w", newline="", encoding="utf-8") as stream:
        if by_pandas:
            options = {key.replace("delimiter", "sep"): value for key, value in dialect.items()}
            pd.DataFrame(rows, columns=names).to_csv(stream, index=False, **options)
        else:
            csv.writer(stream, **dialect).writerows([names, *rows])


@settings(max_examples=150)
@given(ROWS, st.integers(1, 3), DIALECTS, st.booleans(), st.sampled_from([1, 7, 1000]))
def test_every_cell_is_read_as_it_was_written(usvm, rows, width, dialect, by_pandas, chunk):
    names, rows = NAMES[:width], [row[:width] for row in rows]
    write(names, rows, dialect, by_pandas)
    with patch.multiple(delimited, _OPENING_CHARACTERS=60, _CHUNK_CHARACTERS=chunk):
        chunks = batches.read_batches(
            Source("new.csv"), Expected(names, None, True), (), print, None
        )
        batch = batches.joined(chunks, "new.csv")
    assert batch.header.names == names
    assert list(zip(*(array.to_pylist() for array in batch.arrays), strict=True)) == rows


def test_ids_and_labels_come_back_from_predict(usvm):
    towns = ['Bath, "UK"', "two\nlines", "NA", " Oslo", "oslo"]
    write([*NAMES[:2], "y"], [(i, towns[i % 5], towns[i % 5]) for i in range(20)], {}, False)
    usvm(["train", "new.csv", "--label", "y", "--id", "id", "--exact", "y", "--exact", NAMES[1]])

    @given(st.lists(st.tuples(CELLS, st.sampled_from(towns)), min_size=1), DIALECTS, st.booleans())
    def check(rows, dialect, by_pandas):
        write(NAMES[:2], rows, dialect, by_pandas)
        usvm("predict model.json new.csv -o out.csv")
        with Path("out.csv").open(newline="", encoding="utf-8") as stream:
            assert list(map(tuple, csv.reader(stream))) == [("id", "y"), *rows]

    check()


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=6),
    st.sampled_from(["{!r}", "{:e}", "{:,.2f}", "{:.1f} kg", "${:,.4f}", "{:.2f}%"]),
    st.booleans(),
)
def test_every_number_is_read_as_it_was_formatted(numbers, form, has_decimal_comma):
    cells = [form.format(number) for number in numbers]
    expected = [float(cell.replace(",", "").strip("$%kg ")) for cell in cells]
    if has_decimal_comma:
        cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    parsed = numerals.parse([pa.array([*cells, "", "n/a"])])
    assert parsed.values[:-2].tolist() == expected
    assert np.isnan(parsed.values[-2:]).all()
    assert not parsed.is_bad.any()
