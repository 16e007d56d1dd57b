"""Find the table in a CSV file or a sheet, among the titles, units and totals around it."""

import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from slipmap_core.errors import InputError
from slipmap_core.inputs import limits
from slipmap_core.inputs.codes import code_text
from slipmap_core.inputs.reader.staging import Dataset, check_archive
from slipmap_core.inputs.reader.sublayers import Content, check_size
from slipmap_core.inputs.reader.text import read_text
from slipmap_core.inputs.roles import coordinate_pairs
from slipmap_core.inputs.table import Column
from slipmap_core.inputs.values import decimal_mark, is_number, is_word, typed_column

Row = list[str]

_SAMPLE_ROWS = 200
_SUMMARY = re.compile(r"\s*((grand |sub)?totals?|sum|summe|mean|average|合计|总计|итого)\W*", re.I)


def read_sublayers(dataset: Dataset) -> Iterator[Content]:
    if dataset.format.name == "CSV":
        yield _read_csv(dataset)
        return
    sheets = [_content(name, rows, None) for name, rows in _sheets(dataset)]
    yield from [sheet for sheet in sheets if sheet.rows] or sheets[:1]


def _read_csv(dataset: Dataset) -> Content:
    text = read_text(dataset.path).replace("\0", "")
    if declared := re.match(r'"?sep=(.)"?\s*[\r\n]', text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _delimiter(text[:200_000])
    csv.field_size_limit(limits.TABLE_BYTES)
    reader = _split(text, delimiter, strict=True)
    try:
        rows = list(islice(reader, 2 * limits.FEATURES))
    except csv.Error:
        raise InputError(
            f"a quotation mark at or before line {reader.line_num:,} is not closed at the end of "
            "its value; close it or remove it"
        ) from None
    check_size(len(rows), 0)
    content = _content("", rows, delimiter)
    if file := dataset.sidecar(".prj"):
        from slipmap_core.inputs.crs import stated_crs

        return replace(content, crs=stated_crs(read_text(file)))
    return content


def _split(text: str, delimiter: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(start: str) -> str:
    """Return the delimiter that cuts the most lines into the same number of fields."""

    def agreement(delimiter: str) -> int:
        rows = islice(_split(start, delimiter), _SAMPLE_ROWS)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    # A comma comes last, because a tie means that the commas are decimal ones.
    best = max("\t;|,", key=agreement)
    return best if 2 * agreement(best) >= agreement(" ") else " "


def _sheets(dataset: Dataset) -> Iterator[tuple[str, list[Row]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with dataset.blamed_for(CalamineError, zipfile.BadZipFile, OSError):
        if zipfile.is_zipfile(dataset.path):
            with zipfile.ZipFile(dataset.path) as archive:
                check_archive(archive, dataset.path.stat().st_size, 4 * limits.TABLE_BYTES)
        with dataset.path.open("rb") as file:  # By content, as `.xls` is often a misnomer.
            workbook = CalamineWorkbook.from_filelike(file)
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name)
                check_size(sheet.height, sheet.width)
                rows = [
                    list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)
                ]
                # A cell that is merged down a column holds for each of its rows.
                for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                    for row in rows[top + 1 : bottom + 1]:
                        if any(row):
                            row[left : left + 1] = rows[top][left : left + 1]
                yield about.name, rows


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        text = code_text(cell)
        # 1.234 could be taken for a thousand and more, and 1.2340 cannot.
        return text + "0" if text[-4:-3] == "." and len(text) < 9 else text
    if isinstance(cell, datetime.datetime):
        return cell.isoformat().removesuffix("T00:00:00")
    return str(cell)


def _content(name: str, rows: list[Row], delimiter: str | None) -> Content:
    rows = [row for row in rows if "".join(row).strip()]
    header, body, warnings = _find_table(rows)
    check_size(len(body), max(map(len, body), default=0))
    cells = list(zip_longest(*body, fillvalue="")) or [()] * len(header)
    if delimiter and header and any(any(map(str.strip, extra)) for extra in cells[len(header) :]):
        record = next(n for n, row in enumerate(body, 1) if "".join(row[len(header) :]).strip())
        raise InputError(
            f"record {record:,} has more values than the header has names; put quotes around any "
            f"value that holds a {delimiter!r}"
        )
    sample = [cell for row in body[:_SAMPLE_ROWS] for cell in row]
    mark = decimal_mark(sample)
    columns: list[tuple[str, Column]] = []
    for title, column in zip_longest(header, cells, fillvalue=""):
        if title.strip() or any(map(str.strip, column)):
            values = (
                typed_column(column, mark, delimiter == ";")
                if column
                else np.full(len(body), np.nan)
            )
            columns.append((title, values))
    return Content(name, len(body), columns, warnings)


def _find_table(rows: list[Row]) -> tuple[Row, list[Row], list[str]]:
    """Return the header, which is empty if there is none, the records, and what was left out."""
    sample = rows[:_SAMPLE_ROWS]
    if not sample:
        return [], [], []
    width = max(map(len, sample[len(sample) // 2 :]))

    def likeness(row: Row) -> tuple[bool, int]:
        """A header has more different words than a title, a row of units or a record."""
        return bool(coordinate_pairs(row)), len({cell for cell in row[:width] if is_word(cell)})

    start = max(range(min(len(sample), 50)), key=lambda index: likeness(sample[index]))
    if not any(likeness(sample[start])):
        return [], rows, []
    header, body = rows[start], rows[start + 1 :]
    if header in body:  # Files that were joined end to end.
        body = [row for row in body if row != header]
    numeric = [
        2 * sum(map(is_number, cells)) > len(cells)
        for cells in zip_longest(*body[:_SAMPLE_ROWS], fillvalue="")
    ]

    def is_remark(row: Row) -> bool:
        where_numbers_go = (cell for cell, wanted in zip(row, numeric, strict=False) if wanted)
        return any(map(str.strip, where_numbers_go)) and not any(map(is_number, row))

    def is_summary(row: Row) -> bool:
        return bool(_SUMMARY.fullmatch(next(cell for cell in row if cell.strip())))

    left_out = [body.pop(0)] if body and is_remark(body[0]) else []
    while body and (is_remark(body[-1]) or is_summary(body[-1])):
        left_out.append(body.pop())
    shown = (", ".join(filter(None, row))[:80] for row in left_out[:10])
    return header, body, [f"the row '{row}' is not a record, and was left out" for row in shown]
