"""Read a CSV file, whatever its delimiter."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from slipmap_core.errors import InputError
from slipmap_core.inputs import limits
from slipmap_core.inputs.reader.rows import SAMPLE_ROWS, find_table, table_in
from slipmap_core.inputs.reader.staging import Dataset
from slipmap_core.inputs.reader.sublayers import Content, check_size
from slipmap_core.inputs.reader.text import read_text
from slipmap_core.inputs.values import decimal_mark, is_number, typed_column

_SAMPLE_CHARACTERS = 500_000


def read_csv(dataset: Dataset) -> list[Content]:
    csv.field_size_limit(limits.TABLE_BYTES)
    text = read_text(dataset.path).replace("\0", "")
    if declared := re.match(r'"?sep=(.)"?\s*[\r\n]', text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _delimiter(text[:_SAMPLE_CHARACTERS])
    content = _read_tidy(text, delimiter) or _read_untidy(text, delimiter)
    if file := dataset.sidecar(".prj"):
        from slipmap_core.inputs.crs import stated_crs

        content = replace(content, crs=stated_crs(read_text(file)))
    return [content]


def _read_tidy(text: str, delimiter: str) -> Content | None:
    """Read a long file that a program wrote, in a tenth of the time and memory; else give up."""
    head = list(islice(_split(text[:_SAMPLE_CHARACTERS], delimiter), SAMPLE_ROWS + 1))[:-1]
    last = text[-10_000:].rstrip().rpartition("\n")[2].replace('"', "").split(delimiter)
    mark = decimal_mark(cell for row in head for cell in row)
    if (
        len(head) < SAMPLE_ROWS
        or {len(row) for row in head} != {len(head[0])}
        or not all("".join(row).strip() for row in [*head, last])
        or find_table([*head, last])[1] != [*head[1:], last]
        or mark == ","
        or text.count('"') % 2
        or f'{delimiter} "' in text
    ):
        return None
    check_size(text.count("\n") - 1, len(head[0]))
    numeric = [all(map(is_number, cells)) for cells in zip(*head[1:], strict=True)]
    dtype = np.dtype([("", np.float64 if number else object) for number in numeric])
    try:
        records = np.loadtxt(_lines(text), dtype, None, delimiter, skiprows=1, quotechar='"')
    except ValueError:
        return None
    fields = [records[name] for name in dtype.names or ()]
    columns = [
        (title, np.where(np.isinf(field), np.nan, field))
        if number
        else (title, typed_column(field.tolist(), mark, delimiter == ";"))
        for title, field, number in zip(head[0], fields, numeric, strict=True)
        if title.strip() or any(field)
    ]
    return Content("", len(records), columns, []) if any(numeric) else None


def _read_untidy(text: str, delimiter: str) -> Content:
    reader = _split(text, delimiter, strict=True)
    try:
        rows = list(islice(reader, 2 * limits.FEATURES))
    except csv.Error:
        raise InputError(
            f"a quotation mark at or before line {reader.line_num:,} is not closed at the end of "
            "its value; close it or remove it"
        ) from None
    if next(reader, None) is not None:
        check_size(len(rows), 0)
    return table_in("", rows, delimiter)


def _lines(text: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO takes four times more.


def _split(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(start: str) -> str:
    """Return the delimiter that cuts the most lines into the same number of fields."""

    def agreement(delimiter: str) -> int:
        rows = islice(_split(start, delimiter), SAMPLE_ROWS)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    # A comma comes last, because a tie means that the commas are decimal ones.
    best = max("\t;|,", key=agreement)
    return best if 2 * agreement(best) >= agreement(" ") else " "
