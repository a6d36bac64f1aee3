"""Which URNs DataHub stores. It skips any other in silence, and still answers that the write succeeded."""

from __future__ import annotations

import re
from functools import lru_cache
from urllib.parse import quote

from airflow_dq_provider.model.problems import suggest

DATAHUB_ENVS = "CERT CORP DEV EI NON_PROD PRD PRE PROD QA RVW SANDBOX SBX SIT STG TEST TST UAT".split()  # noqa: SIM905

_MAX_BYTES = 512
_SEPARATOR = "\u241f"
_URN = re.compile(r"urn:li:([a-z][A-Za-z]*):(.+)", re.DOTALL)
_DATASET = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:[^,()]+,(.+),([^,()]+)\)", re.DOTALL)


@lru_cache(maxsize=4096)
def urn_error(urn: str) -> str | None:
    """Return why DataHub would skip this URN and how to fix it, or None if the URN is valid."""
    shown = repr(urn if len(urn) <= 150 else f"{urn[:100]}...")
    if not (match := _URN.fullmatch(urn)):
        return f"{shown} is not a URN such as urn:li:assertion:<id>."
    if urn[-1].isspace() or urn[-1] < " ":
        return f"{shown} ends in white space. Remove that."
    surely_fits = urn.isascii() and 3 * len(urn) <= _MAX_BYTES
    if not surely_fits and (size := len(quote(urn, safe="", errors="replace").replace("~", "%7E"))) > _MAX_BYTES:
        return f"{shown} takes {size} bytes when URL-encoded, and the limit is {_MAX_BYTES}. Shorten it."
    if _SEPARATOR in urn:
        return f"{shown} holds the character U+241F, which DataHub reserves. Remove that."
    if match[1] != "dataset":
        return None
    if not (dataset := _DATASET.fullmatch(urn)):
        return f"{shown} is not of the form urn:li:dataset:(urn:li:dataPlatform:<platform>,<name>,<environment>)."
    if (env := dataset[2]) not in DATAHUB_ENVS:
        return f"{shown} has the unknown environment '{env}'.{suggest(env, DATAHUB_ENVS, most=20)}"
    return None


def has_reserved_characters(urn: str) -> bool:
    """Whether the URN's id or name holds a bracket or a comma. Whether DataHub takes those depends on its settings."""
    dataset = _DATASET.fullmatch(urn)
    return bool(re.search(r"[(),]", dataset[1] if dataset else urn))
