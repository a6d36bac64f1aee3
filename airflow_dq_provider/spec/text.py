"""Reads a YAML file as text, in any of the Unicode encodings that editors and shells save."""

from __future__ import annotations

import json
from pathlib import Path

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Location

MAX_FILE_BYTES = 50 * 1024 * 1024


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise invalid(Location(str(path)), f"cannot be read: {error.strerror}.") from None
    if len(raw) > MAX_FILE_BYTES:
        raise invalid(Location(str(path)), "is over the limit of 50 MB for one file. Split it into several.")
    encoding = json.detect_encoding(raw).removesuffix("-sig")  # YAML and JSON tell their encodings in the same way.
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        # Guessing a legacy code page would silently change the values that rows are compared with.
        before = raw[: error.start].decode(encoding, errors="replace")
        message = (
            f"byte 0x{raw[error.start]:02X} is not {encoding.upper()} text. Save the file with the UTF-8 encoding."
        )
        raise invalid(locate(str(path), before, len(before)), message) from None
    # Joining files leaves byte order marks at the start of later lines, and old DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a")


def locate(file: str, text: str, position: int) -> Location:
    return Location(file, text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position))
