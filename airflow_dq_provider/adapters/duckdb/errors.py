"""Rewords DuckDB's errors about files, which quote the bad row and advise options that ``dq.yml`` does not have."""

from __future__ import annotations

import re

_NOT_DECODED = (
    "its bytes are not in the expected encoding. Save it as UTF-8, which Excel calls CSV UTF-8. If it is in utf-16 or "
    "latin-1, you can set encoding instead, but not for Windows-1252 with a euro sign or curly quotes."
)
_CSV_LINE = re.compile(r"CSV Error on Line: (\d+)")
_CSV_FILE = re.compile(r'^  file = (.*)|Error when sniffing file "(.*)"', re.MULTILINE)
_CSV_CAUSES = {
    r"^Expected Number of Columns: (\d+) Found: (\d+)": "it has {1} columns where the header has {0}. The file may be "
    "cut short, or a value may lack its quotes. Otherwise set delimiter, or skip for lines before the header.",
    r"^Value with unterminated quote": "a quoted value does not end properly. The file may be cut short. Otherwise set "
    "quote or escape.",
    r"^Invalid unicode|File is not \S+ encoded": _NOT_DECODED,
    r"^Maximum line size": "it is too long for DuckDB. A quote may have been left open. Otherwise set quote or escape.",
    r"state machine reached an invalid state|^It was not possible to automatically detect": "it cannot be split into "
    "rows. It may mix Windows and Unix line endings, or leave a quote open. Otherwise set delimiter, quote, "
    "escape or encoding.",
    r"^Column (.*) is being converted as type (.*)": "a value of {0} cannot be cast to {1}. Use TRY_CAST, which gives "
    "NULL for such a value.",
}
_JSON = re.compile(
    r'(Malformed JSON|JSON transform error) in file "(.*?)", (?:at byte \d+ )?in (line|record/value) (\d+)'
)
_PARQUET = re.compile(r"File '(.*)' too small to be a Parquet file|No magic bytes found at end of file '(.*)'")


def reader_error(message: str) -> str | None:
    """Return the file, the line, the cause and the option, or None if the error is not a reader's."""
    if files := _CSV_FILE.findall(message):
        line = _CSV_LINE.search(message)
        where = f"{f'line {line[1]} of ' if line else ''}{''.join(files[-1])}"
        for regex, cause in _CSV_CAUSES.items():
            if found := re.search(regex, message, re.MULTILINE):
                return f"{where}: {cause.format(*found.groups())}"
        return f"{where}: it is not valid CSV. Check delimiter, quote, escape and encoding."
    if re.search(r"File is not \S+ encoded", message):
        return _NOT_DECODED
    if "different than the user input for the Header" in message:
        return "no line of it can be read as CSV. Check that it is text, and its format, encoding and skip."
    if found := _JSON.search(message):
        near = f"near {found[3].partition('/')[0]} {found[4]}"
        if "has duplicate key" in message:
            return f"{found[2]} has an object with the same key twice {near}. Remove one of the two."
        cause = "is not valid JSON, or is cut short" if found[1] == "Malformed JSON" else "is not an object"
        return f"{found[2]} {cause} {near}. Each line must be one JSON object."
    if "json_read expected records" in message or "expected records, but got non-record" in message:
        return "some of its lines are not objects, or it has no lines. Each line must be one JSON object."
    if found := _PARQUET.search(message):
        return f"{found[1] or found[2]} is cut short or is not Parquet. Write it again, or set format."
    return None
