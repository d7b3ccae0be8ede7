"""Files that are not text. They are told by their first bytes, so that a message can name them."""

import re

from evalsmith.errors import InputError

SIGNATURE_BYTES = 512

_EXPORT = "Export the data as CSV or JSON Lines."
_UNPACK = "Unpack it first; only gzip is read as it is."
_WORKBOOK = "Save the sheet as CSV (UTF-8)."
_AS_TEXT = "Save its content as plain text."

# Office files are zip archives, and only the name says which kind.
_ZIP = b"PK\x03\x04", b"PK\x05\x06"
_ZIPPED = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb"), ("an Excel workbook", _WORKBOOK)),
    **dict.fromkeys((".ods", ".numbers"), ("a spreadsheet", _WORKBOOK)),
    **dict.fromkeys((".docx", ".odt", ".pptx"), ("an office document", _AS_TEXT)),
}
_SIGNATURES = {
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    rb"BZh[1-9]1AY&SY": ("compressed with bzip2", _UNPACK),
    rb"\xfd7zXZ\x00": ("compressed with xz", _UNPACK),
    rb"\x04\x22\x4d\x18": ("compressed with LZ4", _UNPACK),
    rb"\x1f\x8b": ("gzipped twice", "Unpack it once."),
    rb"7z\xbc\xaf\x27\x1c": ("a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a\x07": ("a RAR archive", _UNPACK),
    rb"(?s:.{257})ustar(\x00|  \x00)": ("a tar archive", "Unpack it, and name the file inside."),
    rb"\xd0\xcf\x11\xe0": ("an old or encrypted Office file, such as .xls", _WORKBOOK),
    rb"%PDF-\d": ("a PDF", _AS_TEXT),
    rb"SQLite format 3\x00": ("an SQLite database", _EXPORT),
    rb"ARROW1\x00": ("an Arrow or Feather file", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", _EXPORT),
    rb"\x89HDF": ("an HDF5 file", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"version https://git-lfs\.": ("a Git LFS pointer, not the data", "Run `git lfs pull`."),
}
PARQUET = b"PAR1\x15"


def refuse_foreign(start: bytes, label: str, suffix: str) -> None:
    """`start` is the first bytes of the file, after gunzipping."""
    if start.startswith(_ZIP):
        unnamed = ("a zip archive or an Office file", "Unpack it, or save its sheet as CSV.")
        found = ("a zip archive", _UNPACK) if suffix == ".zip" else _ZIPPED.get(suffix, unnamed)
    elif matching := [kind for sign, kind in _SIGNATURES.items() if re.match(sign, start)]:
        found = matching[0]
    else:
        return
    raise InputError(f"{label}: is {found[0]}. {found[1]}")
