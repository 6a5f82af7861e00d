"""Excel workbooks. A sheet is read as the CSV that it would be saved as, titles and all."""

import csv
import io
import zipfile

from osdre.errors import UnreadableError
from osdre.extras import require
from osdre.tables.limits import check_expanded_file
from osdre.tables.messages import listed


def sheet_as_csv(content: bytes) -> str:
    require("excel", "an .xlsx file")
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    check_expanded_file(sum(each.file_size for each in members))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    shown = (each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible)
    sheets = [sheet for sheet in map(book.get_sheet_by_name, shown) if sheet.height]
    if len(sheets) > 1:
        raise UnreadableError(
            f"the workbook has the sheets {listed([each.name for each in sheets])}; save the one "
            "with the table as a file of its own"
        )
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        map(_cell, row) for sheet in sheets for row in sheet.iter_rows()
    )
    return text.getvalue()


def _cell(value: object) -> object:
    """Excel has only floats."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
