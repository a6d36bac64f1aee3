"""Snowflake's lexical rules, and a reader for the statements that sqlglot has no grammar for.

Queries are parsed from these tokens too, so a literal is unescaped in exactly one place.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple, TypeVar

from airflow_dq_provider.sandbox.snowflake import errors

T = TypeVar("T")
Name = tuple[str, ...]


class TokenKind(Enum):
    WORD = "word"
    QUOTED = "quoted"
    STRING = "string"
    BINARY = "binary"
    NUMBER = "number"
    SYMBOL = "symbol"
    END = "end"


class Token(NamedTuple):
    kind: TokenKind
    text: str  # Unescaped for strings and quoted names, otherwise as written.
    key: str  # What the grammar matches: a word in upper case or a symbol, and empty for anything else.
    start: int
    end: int


_TOKEN = re.compile(
    r"""(?:\s+|(?:--|//)[^\r\n]*|/\*.*?\*/)*(?:
      (?P<binary>[xX]'(?:[0-9a-fA-F]{2})*')
    | (?P<word>[A-Za-z_][A-Za-z0-9_$]*)
    | (?P<string>'[^'\\]*(?:(?:\\.|'')[^'\\]*)*')
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
    | (?P<quoted>"[^"]*(?:""[^"]*)*")
    | (?P<dollar>\$\$.*?\$\$)
    | (?P<symbol>::|\|\||[<>!]=|<>|=>|->|(?!/\*|\$\$)[-+*/%=<>(),;.:\[\]{}?$@])
    | (?P<end>\Z)
    | (?P<bad>.))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"''|\\([0-3][0-7]{2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "0": "\0"}
_PLAIN_NAME = re.compile(r"[A-Z_][A-Z0-9_$]*")
_MAX_NAME_LENGTH = 255
RESERVED = frozenset(
    re.findall(
        r"\w+",
        """ALL ALTER AND ANY AS BETWEEN BY CHECK COLUMN CONNECT CREATE CURRENT DELETE DISTINCT DROP ELSE EXISTS
        FOLLOWING FOR FROM GRANT GROUP HAVING ILIKE IN INCREMENT INSERT INTERSECT INTO IS LIKE MINUS NOT NULL OF ON OR
        ORDER QUALIFY REGEXP REVOKE RLIKE ROW ROWS SAMPLE SELECT SET SOME START TABLE TABLESAMPLE THEN TO TRIGGER UNION
        UNIQUE UPDATE VALUES WHENEVER WHERE WITH""",
    )
)


def tokenize(source: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(source):
        group = match.lastgroup or "bad"
        text = match[group]
        start, end = match.span(group)
        if group == "symbol":
            tokens.append(Token(TokenKind.SYMBOL, text, text, start, end))
        elif group == "word":
            tokens.append(Token(TokenKind.WORD, text, text.upper(), start, end))
        elif group == "bad" or (group == "quoted" and len(text) == 2):
            raise errors.syntax(source, start, text)
        elif group != "end":
            kind, decode = _DECODERS[group]
            tokens.append(Token(kind, decode(text), "", start, end))
    return tokens


def _unescape(literal: str) -> str:
    text = _ESCAPE.sub(_escaped_character, literal[1:-1])
    if "\\u" in literal:  # Two escapes may be the halves of one character.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _escaped_character(match: re.Match[str]) -> str:
    code = match[1]
    if code is None:
        return "'"
    if len(code) == 1:
        return _CONTROLS.get(code, code)
    return chr(int(code[1:], 16) if code[0] in "xu" else int(code, 8))


_DECODERS: dict[str, tuple[TokenKind, Callable[[str], str]]] = {
    "string": (TokenKind.STRING, _unescape),
    "dollar": (TokenKind.STRING, lambda text: text[2:-2]),
    "quoted": (TokenKind.QUOTED, lambda text: text[1:-1].replace('""', '"')),
    "binary": (TokenKind.BINARY, lambda text: text[2:-1]),
    "number": (TokenKind.NUMBER, str),
}


def split(source: str) -> Iterator[Reader]:
    """Yield the statements of a script, leaving out empty ones."""
    tokens = tokenize(source)
    start = 0
    for stop in [*(index for index, token in enumerate(tokens) if token.key == ";"), len(tokens)]:
        if stop > start:
            yield Reader(source, tokens[start:stop])
        start = stop + 1


def display(*parts: str) -> str:
    """Return a name as Snowflake prints it, quoted only where it has to be."""
    return ".".join(part if _PLAIN_NAME.fullmatch(part) else '"' + part.replace('"', '""') + '"' for part in parts)


def parse_name(text: str, most: int = 3) -> Name:
    """Parse a name that is given as a string, as in `IDENTIFIER('db.schema.t')`."""
    reader = Reader.of(text)
    name = reader.name(frozenset(), most)
    reader.finish()
    return name


class Reader:
    """Reads the tokens of one statement in order. An unexpected token raises Snowflake's syntax error."""

    def __init__(self, source: str, tokens: Sequence[Token]) -> None:
        self.source = source
        self.tokens = tokens
        self.position = 0

    @classmethod
    def of(cls, source: str) -> Reader:
        return cls(source, tokenize(source))

    @property
    def text(self) -> str:
        return self.source[self.tokens[0].start : self.tokens[-1].end] if self.tokens else ""

    @property
    def done(self) -> bool:
        return self.position >= len(self.tokens)

    def peek(self, ahead: int = 0) -> Token:
        if self.position + ahead < len(self.tokens):
            return self.tokens[self.position + ahead]
        end = self.tokens[-1].end if self.tokens else 0
        return Token(TokenKind.END, "<EOF>", "", end, end)

    def unexpected(self) -> errors.SqlError:
        token = self.peek()
        return errors.syntax(self.source, token.start, self.source[token.start : token.end] or token.text)

    def at(self, phrase: str) -> bool:
        return all(self.peek(ahead).key == key for ahead, key in enumerate(phrase.split()))

    def accept(self, *phrases: str) -> str | None:
        """Consume and return the first of the phrases that comes next."""
        for phrase in phrases:
            if self.at(phrase):
                self.position += len(phrase.split())
                return phrase
        return None

    def expect(self, *phrases: str) -> str:
        if phrase := self.accept(*phrases):
            return phrase
        raise self.unexpected()

    def take(self, *kinds: TokenKind) -> Token:
        token = self.peek()
        if token.kind not in kinds:
            raise self.unexpected()
        self.position += 1
        return token

    def string(self) -> str:
        return self.take(TokenKind.STRING).text

    def integer(self) -> int:
        if not self.peek().text.isdecimal():
            raise self.unexpected()
        return int(self.take(TokenKind.NUMBER).text)

    def identifier(self, reserved: frozenset[str] = RESERVED) -> str:
        if self.peek().key in reserved:
            raise self.unexpected()
        token = self.take(TokenKind.WORD, TokenKind.QUOTED)
        if len(token.text) > _MAX_NAME_LENGTH:
            raise errors.compilation(f"Identifier '{token.text}' exceeds {_MAX_NAME_LENGTH} characters.")
        return token.key or token.text

    def name(self, reserved: frozenset[str] = RESERVED, most: int = 3) -> Name:
        if self.accept("IDENTIFIER ("):
            name = parse_name(self.string())
            self.expect(")")
            return name
        parts = [self.identifier(reserved)]
        while len(parts) < most and self.accept("."):
            parts.append("PUBLIC" if len(parts) == 1 and self.at(".") else self.identifier(reserved))
        return tuple(parts)

    def listed(self, item: Callable[[Reader], T]) -> list[T]:
        items = [item(self)]
        while self.accept(","):
            items.append(item(self))
        return items

    def enclosed(self, item: Callable[[Reader], T]) -> list[T]:
        self.expect("(")
        items = self.listed(item)
        self.expect(")")
        return items

    def until(self, *stops: str) -> Reader:
        """Consume up to the first stop, or closing parenthesis, that is outside parentheses."""
        start, depth = self.position, 0
        while not self.done:
            key = self.tokens[self.position].key
            if depth == 0 and (key == ")" or key in stops):
                break
            depth += (key == "(") - (key == ")")
            self.position += 1
        return Reader(self.source, self.tokens[start : self.position])

    def group(self) -> Reader:
        """Consume a pair of parentheses and return what is between them."""
        self.expect("(")
        inside = self.until()
        self.expect(")")
        return inside

    def rest(self) -> Reader:
        start, self.position = self.position, len(self.tokens)
        return Reader(self.source, self.tokens[start:])

    def finish(self) -> None:
        if not self.done:
            raise self.unexpected()
