"""An Excel workbook's table as CSV, so that every reader of tables takes it."""

import csv
import datetime
import io
import re
import zipfile
import zlib
from decimal import Decimal
from functools import lru_cache
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.text import clip, sample

# A number format such as 000, which shows the number 7 as 007.
_ZERO_PADDED = re.compile(rb'<numFmt [^>]*formatCode="(00[0\\ -]*)"')
_FAR_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')


# Readers open a file more than once: first to tell its format.
@lru_cache(maxsize=1)
def workbook_as_csv(data: bytes, label: str) -> bytes:
    try:
        _check_archive(data, label)
        rows = _table(CalamineWorkbook.from_filelike(io.BytesIO(data)), label)
    except (CalamineError, zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError) as error:
        raise InputError(f"{label}: is not a whole Excel workbook ({clip(str(error))}).") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell_text, row) for row in rows)
    return text.getvalue().encode()


def _check_archive(data: bytes, label: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/sheet")]
        size = sum(entry.file_size for entry in archive.infolist())
        if size > limits.WORKBOOK_BYTES or any(_is_vast(archive, name) for name in sheets):
            raise InputError(
                f"{label}: is over the limit of {limits.WORKBOOK_BYTES // limits.MIB} MiB "
                f"unpacked, or of {limits.WORKBOOK_CELLS:,} cells in a sheet. Save it as CSV."
            )
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    if found := _ZERO_PADDED.search(styles):
        raise InputError(
            f"{label}: has the number format {found[1].decode()}, whose leading zeros are shown "
            "but not stored. Save the sheet as CSV, which keeps them."
        )


def _is_vast(archive: zipfile.ZipFile, name: str) -> bool:
    """One stray cell far away makes the reader fill in every cell before it."""
    with archive.open(name) as sheet:
        corner = _FAR_CORNER.search(sheet.read(4096))
    if not corner:
        return False
    columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(corner[1])))
    return bool(columns * int(corner[2]) > limits.WORKBOOK_CELLS)


def _table(workbook: CalamineWorkbook, label: str) -> list[list[Any]]:
    """The rows of the one visible sheet that holds a table. Others may hold notes."""
    shown = (s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
    sheets = {
        name: _rows(workbook.get_sheet_by_name(name, load_merged_cells=True)) for name in shown
    }
    filled = {name: rows for name, rows in sheets.items() if rows}
    tables = [name for name, rows in filled.items() if _is_table(rows)] or list(filled)
    if len(tables) > 1:
        raise InputError(
            f"{label}: the sheets {sample(tables)} each hold a table. Hide all but one, or save "
            "that one as CSV."
        )
    return filled[tables[0]] if tables else []


def _rows(sheet: Any) -> list[list[Any]]:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    # Cells that are merged down a column all have the value of the top one.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _is_table(rows: list[list[Any]]) -> bool:
    return sum(len(row) - row.count("") > 1 for row in rows[:100]) > 1


def _cell_text(value: object) -> str:
    """A workbook stores numbers and dates apart from how it shows them. They get one spelling."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # Excel keeps 15 digits, so 0.1 + 0.2 is 0.3.
        return f"{Decimal(f'{value:.15g}'):f}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)
