"""The sheets of a workbook as Arrow tables."""

import re
from contextlib import suppress
from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa

from relnet.sources.csv_files import MAX_HEADER_LINES, is_header
from relnet.sources.file_errors import NoTableError, unreadable_error
from relnet.sources.sql import first_line

_UNNAMED = re.compile(r"__UNNAMED__\d+")


def read_sheets(file: Path) -> tuple[dict[str, pa.Table], dict[str, str]]:
    """Return the table on each sheet, and the reason for each sheet or title that is not read."""
    tables = {}
    unread = {}
    try:
        workbook = fastexcel.read_excel(file)
        for sheet in workbook.sheet_names:
            try:
                header_row = _header_row(workbook, sheet)
            except NoTableError as reason:
                unread[sheet] = str(reason)
                continue
            cells = workbook.load_sheet(sheet, header_row=header_row, schema_sample_rows=None)
            tables[sheet] = _tidy(cells.to_arrow())
            if header_row > 0:
                unread[f"{sheet}, above row {header_row + 1}"] = "above the header"
    except fastexcel.FastExcelError as error:
        raise unreadable_error(file, first_line(error)) from error
    return tables, unread


def _header_row(workbook: fastexcel.ExcelReader, sheet: str) -> int:
    """Return the position of the row that names the columns, below any title."""
    top = workbook.load_sheet(
        sheet, header_row=None, skip_rows=0, n_rows=3 * MAX_HEADER_LINES, dtypes="string"
    )
    if top.visible != "visible":
        raise NoTableError("a hidden sheet")
    columns = [column for column in top.to_arrow().columns if column.null_count < len(column)]
    if not columns:
        raise NoTableError("an empty sheet")
    is_filled = np.column_stack([column.is_valid() for column in columns])
    for position, row in enumerate(is_filled[:-1]):
        # A title may fill several cells too, but then an empty row sets it apart.
        is_set_apart = not row[1:].all() and not is_filled[position + 1].any()
        if is_header(row.tolist()) and not is_set_apart:
            return position
    raise NoTableError("a sheet with no header above its rows")


def _tidy(cells: pa.RecordBatch) -> pa.Table:
    """Drop the empty margins, and name the unnamed columns as those of a CSV file are named."""
    columns: dict[str, pa.Array] = {}
    for name, values in zip(cells.column_names, cells.columns, strict=True):
        is_unnamed = _UNNAMED.fullmatch(name) is not None
        if is_unnamed and values.null_count == len(values):
            continue
        if pa.types.is_floating(values.type):
            # A sheet stores every number as a fraction. The cast fails unless all are whole.
            with suppress(pa.ArrowInvalid):
                values = values.cast(pa.int64())
        elif pa.types.is_null(values.type):
            values = values.cast(pa.string())
        columns[f"column{len(columns)}" if is_unnamed else name] = values
    return pa.table(columns)
