"""URNs, parsed as strictly as the server does. DataHub's Python models take any string for one."""

import re
from dataclasses import dataclass
from functools import lru_cache

_ENVIRONMENTS = "CERT CORP DEV EI NON_PROD PRD PRE PROD QA RVW SANDBOX SBX SIT STG TEST TST UAT"
ENVIRONMENTS = frozenset(_ENVIRONMENTS.split())

# The parts of each known entity's key. A part is free text (None), an environment, or a URN of the type named.
KEYS: dict[str, dict[str, str | None]] = {
    "assertion": {"assertionId": None},
    "corpGroup": {"name": None},
    "corpuser": {"username": None},
    "dataFlow": {"orchestrator": None, "flowId": None, "cluster": None},
    "dataJob": {"flow": "dataFlow", "jobId": None},
    "dataPlatform": {"platformName": None},
    "dataPlatformInstance": {"platform": "dataPlatform", "instance": None},
    "dataset": {"platform": "dataPlatform", "name": None, "origin": "environment"},
    "incident": {"id": None},
    "schemaField": {"parent": "any", "fieldPath": None},
    "tag": {"name": None},
}

_URN = re.compile(r"urn:li:([a-z][A-Za-z0-9]*):(.+)", re.DOTALL)
_PUNCTUATION = re.compile(r"[(),]")
_RESERVED = re.compile(r"[(),\u241f]")
_MAX_DEPTH = 8


class UrnError(ValueError):
    """The text is not a URN, or not one of the expected type."""


@dataclass(frozen=True)
class Urn:
    entity_type: str
    parts: tuple[str, ...]

    @property
    def key(self) -> dict[str, str]:
        """Return the entity's key aspect, which holds the parts of its URN."""
        return dict(zip(KEYS[self.entity_type], self.parts, strict=True))


def parse_urn(text: str, *entity_types: str) -> Urn:
    """Parse a URN of one of the given types, or of any type if none is given."""
    try:
        urn = _parse(text)
        if entity_types and urn.entity_type not in entity_types:
            raise UrnError(f"its entity type must be {' or '.join(entity_types)}")
    except UrnError as error:
        raise UrnError(f"Invalid urn {text!r}: {error}") from None
    return urn


@lru_cache(maxsize=4096)
def _parse(text: str) -> Urn:
    match = _URN.fullmatch(text)
    if not match:
        raise UrnError("it must have the form urn:li:<entity type>:<key>")
    if text != text.strip():
        raise UrnError("it has trailing whitespace")
    entity_type, key = match.groups()
    parts = _split(key)
    if entity_type not in KEYS:
        kinds = ["any" if part.startswith("urn:li:") else None for part in parts]
    elif len(parts) == len(KEYS[entity_type]):
        kinds = list(KEYS[entity_type].values())
    else:
        raise UrnError(f"the key of a {entity_type} is ({','.join(KEYS[entity_type])})")
    for part, kind in zip(parts, kinds, strict=True):
        _check_part(part, kind)
    return Urn(entity_type, parts)


def _split(key: str) -> tuple[str, ...]:
    """Split a tuple at its own commas, leaving those of the URNs inside it."""
    if not (key.startswith("(") and key.endswith(")")):
        return (key,)
    parts, start, depth = [], 1, 0
    for mark in _PUNCTUATION.finditer(key, 1, len(key) - 1):
        depth += {"(": 1, ")": -1, ",": 0}[mark.group()]
        if not 0 <= depth <= _MAX_DEPTH:
            break
        if depth == 0 and mark.group() == ",":
            parts.append(key[start : mark.start()])
            start = mark.end()
    if depth:
        raise UrnError("its parentheses do not match")
    return (*parts, key[start:-1]) if parts else (key,)


def _check_part(part: str, kind: str | None) -> None:
    if not part:
        raise UrnError("a part of its key is empty")
    if kind is None:
        if reserved := _RESERVED.search(part):
            raise UrnError(f"{reserved.group()!r} must be percent-encoded")
    elif kind == "environment":
        if part not in ENVIRONMENTS:
            raise UrnError(f"{part!r} is not an environment ({_ENVIRONMENTS})")
    else:
        parse_urn(part, *([] if kind == "any" else [kind]))
