"""Finds the tables and files that a query reads, if its answer depends on nothing else.

Functions are allowed by name. One that is not listed here may read the clock or the session, be random, or be a UDF.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from airflow_dq_provider.model.names import Name
from airflow_dq_provider.sql.parsing import dialect_of, is_cte, parts_of

_PURE_CLASSES = """
    Abs Acos AddMonths And AnyValue ArgMax ArgMin Array ArrayAgg ArrayCompact ArrayConcat ArrayContains ArrayDistinct
    ArraySize ArraySlice ArrayToString Ascii Asin Atan Atan2 Avg BitLength BitwiseAndAgg BitwiseOrAgg BitwiseXorAgg
    ByteLength Case Cast Cbrt Ceil CheckJson Chr Coalesce Collate Concat ConcatWs Contains ConvertTimezone Corr Cos
    Count CountIf CovarPop CovarSamp CumeDist Date DateAdd DateDiff DateFromParts DateSub DateTrunc Day Dayname
    DayOfMonth DayOfWeek DayOfWeekIso DayOfYear DecodeCase Degrees DenseRank EndsWith EqualNull Exists Exp Explode
    Extract FirstValue Floor GetExtract Greatest GroupConcat Grouping HashAgg Hex Hour If Initcap IsArray IsInf IsNan
    IsNullValue JSONExtract JSONExtractScalar JSONFormat JSONKeys JSONType Kurtosis Lag LastDay LastValue Lead Least
    Left Length Levenshtein Ln Log LogicalAnd LogicalOr Lower Max MD5 Median Min Minute Month Monthname MonthsBetween
    NthValue Ntile Nullif Nvl2 Or Pad ParseJSON PercentileCont PercentileDisc PercentRank Pi Pow Quantile Quarter
    Radians Rank RegexpCount RegexpExtract RegexpExtractAll RegexpFullMatch RegexpILike RegexpInstr RegexpLike
    RegexpReplace RegexpSubstr Repeat Replace Reverse Right Round RowNumber SafeDivide Second SHA SHA2 Sign Sin
    Skewness SortArray Split SplitPart Sqrt StartsWith Stddev StddevPop StddevSamp StrPosition StrToDate StrToTime
    Struct StructExtract Substring Sum Tan TimeAdd TimeDiff TimeFromParts TimeSlice TimestampAdd TimestampDiff
    TimestampFromParts TimestampTrunc TimeStrToTime TimeToStr TimeToUnix ToArray ToBoolean ToChar ToDouble ToNumber
    ToVariant Translate Trim Trunc Try TryCast TsOrDsAdd TsOrDsToDate TsOrDsToTime TsOrDsToTimestamp Typeof Unicode
    UnixMicros UnixMillis UnixSeconds UnixToTime Unnest Upper Variance VariancePop Week WeekOfYear WidthBucket Xor
    Year
"""
_PURE = frozenset(_PURE_CLASSES.split())
# Built-in functions for which sqlglot has no class.
_PURE_BY_PLATFORM = {
    "snowflake": "HASH RATIO_TO_REPORT TO_TIMESTAMP TO_TIMESTAMP_LTZ TO_TIMESTAMP_NTZ TO_TIMESTAMP_TZ "
    "TRY_TO_TIMESTAMP AS_BOOLEAN AS_DOUBLE AS_INTEGER AS_NUMBER AS_VARCHAR IS_BOOLEAN IS_DECIMAL IS_DOUBLE IS_INTEGER "
    "IS_OBJECT IS_VARCHAR",
    "duckdb": "EPOCH_US HASH ISFINITE JSON_ARRAY_LENGTH JSON_VALID LIST_EXTRACT MAKE_TIMESTAMPTZ STRLEN "
    "TRY_STRPTIME URL_DECODE",
    "spark": "GET HASH RAISE_ERROR TIMESTAMP_MICROS TO_TIMESTAMP_LTZ TO_TIMESTAMP_NTZ TRY_PARSE_JSON "
    "TRY_TO_TIMESTAMP TRY_VARIANT_GET",
}
# sqlglot also gives those classes to other platforms' names, such as SAFE_DIVIDE, which on Snowflake are a user's own.
_SNOWFLAKE_SPELLINGS = """
    ABS ACOS ADD_MONTHS AND ANY_VALUE ARRAYAGG ARRAY_AGG ARRAY_CAT ARRAY_COMPACT ARRAY_CONSTRUCT ARRAY_CONTAINS
    ARRAY_DISTINCT ARRAY_SIZE ARRAY_SLICE ARRAY_TO_STRING ASCII ASIN ATAN ATAN2 AVG BITAND BITAND_AGG BITNOT BITOR
    BITOR_AGG BITSHIFTLEFT BITSHIFTRIGHT BITXOR BITXOR_AGG BIT_LENGTH BOOLAND_AGG BOOLOR_AGG BOOLXOR CASE CAST CBRT
    CEIL CHAR CHARINDEX CHECK_JSON CHR COALESCE COLLATE CONCAT CONCAT_WS CONTAINS CONVERT_TIMEZONE CORR COS COUNT
    COUNT_IF COVAR_POP COVAR_SAMP CUME_DIST DATE DATEADD DATEDIFF DATEFROMPARTS DATE_FROM_PARTS DATE_PART DATE_TRUNC
    DAY DAYNAME DAYOFMONTH DAYOFWEEK DAYOFWEEKISO DAYOFYEAR DECODE DEGREES DENSE_RANK DIV0 DIV0NULL EDITDISTANCE
    ENDSWITH EQUAL_NULL EXISTS EXP EXTRACT FIRST_VALUE FLATTEN FLOOR GET GET_PATH GREATEST GREATEST_IGNORE_NULLS
    GROUPING HASH_AGG HEX_ENCODE HOUR IFF IFNULL ILIKE INITCAP IS_ARRAY IS_NULL_VALUE JSON_EXTRACT_PATH_TEXT KURTOSIS
    LAG LAST_DAY LAST_VALUE LEAD LEAST LEAST_IGNORE_NULLS LEFT LEN LENGTH LIKE LISTAGG LN LOG LOWER LPAD LTRIM MAX
    MAX_BY MD5 MD5_HEX MEDIAN MIN MINUTE MIN_BY MOD MONTH MONTHNAME MONTHS_BETWEEN NTH_VALUE NTILE NULLIF NULLIFZERO
    NVL NVL2 OBJECT_CONSTRUCT OBJECT_KEYS OCTET_LENGTH OR PARSE_JSON PERCENTILE_CONT PERCENTILE_DISC PERCENT_RANK PI
    POSITION POW POWER QUARTER RADIANS RANK REGEXP_COUNT REGEXP_INSTR REGEXP_LIKE REGEXP_REPLACE REGEXP_SUBSTR
    REGEXP_SUBSTR_ALL REPEAT REPLACE REVERSE RIGHT RLIKE ROUND ROW_NUMBER RPAD RTRIM SECOND SHA1 SHA1_HEX SHA2
    SHA2_HEX SIGN SIN SKEW SPLIT SPLIT_PART SQRT SQUARE STARTSWITH STDDEV STDDEV_POP STDDEV_SAMP SUBSTR SUBSTRING SUM
    TAN TIMEADD TIMEDIFF TIMESTAMPADD TIMESTAMPDIFF TIMESTAMP_FROM_PARTS TIMESTAMP_NTZ_FROM_PARTS TIME_FROM_PARTS
    TIME_SLICE TO_ARRAY TO_BOOLEAN TO_CHAR TO_DATE TO_DECIMAL TO_DOUBLE TO_NUMBER TO_NUMERIC TO_TIME TO_TIMESTAMP
    TO_TIMESTAMP_LTZ TO_TIMESTAMP_NTZ TO_TIMESTAMP_TZ TO_VARCHAR TO_VARIANT TRANSLATE TRIM TRUNC TRUNCATE TRY_CAST
    TRY_PARSE_JSON TRY_TO_BOOLEAN TRY_TO_DATE TRY_TO_DECIMAL TRY_TO_DOUBLE TRY_TO_NUMBER TRY_TO_NUMERIC TRY_TO_TIME
    TRY_TO_TIMESTAMP TRY_TO_TIMESTAMP_LTZ TRY_TO_TIMESTAMP_NTZ TRY_TO_TIMESTAMP_TZ TYPEOF UNICODE UPPER VARIANCE
    VARIANCE_POP VARIANCE_SAMP VAR_POP VAR_SAMP WEEK WEEKISO WEEKOFYEAR WIDTH_BUCKET YEAR ZEROIFNULL
"""
_SPELLINGS = {"snowflake": frozenset(_SNOWFLAKE_SPELLINGS.split())}
_READERS = ("READ_CSV", "READ_JSON", "READ_PARQUET")
_UNREPEATABLE = (
    *(exp.Command, exp.Placeholder, exp.Parameter, exp.SessionParameter),
    *(exp.TableSample, exp.HistoricalData, exp.Changes, exp.Version),
)
# Without brackets, sqlglot may take these for columns.
_BARE_FUNCTIONS = frozenset(
    {"USER", "SESSION_USER", "LOCALTIME", "LOCALTIMESTAMP", "SYSDATE", "NEXTVAL"}
    | {f"CURRENT_{name}" for name in ("DATE", "TIME", "TIMESTAMP", "USER", "ROLE", "CATALOG", "DATABASE", "SCHEMA")}
)
_CLOCK_TEXTS = ("now", "today", "tomorrow", "yesterday")  # Some platforms cast these to times.


class Inputs(NamedTuple):
    tables: frozenset[tuple[Name, ...]]
    """By their names as they are written."""
    files: frozenset[str]
    """The paths or patterns that functions such as READ_PARQUET are given."""


@lru_cache(maxsize=16384)
def inputs_of(sql: str, platform: str) -> Inputs | None:
    """Return what a query or a CREATE VIEW reads, or None if its answer may depend on anything else."""
    dialect, text = dialect_of(platform), sql.strip().rstrip(";")
    try:
        tokens = dialect.tokenize(text)
        (tree,) = dialect.parser().parse(tokens, text)
    except (SqlglotError, RecursionError, ValueError, IndexError, AttributeError, TypeError):
        return None  # sqlglot's builders raise plain errors for a function that is given the wrong arguments.
    query = tree.expression if isinstance(tree, exp.Create) else tree
    if not isinstance(query, exp.Query) or _calls_a_lookalike(tokens, platform):
        return None
    tables, files = set(), set()
    pure_calls = _PURE_BY_PLATFORM.get(platform, "").split()
    for node in query.walk():
        if isinstance(node, exp.Table) and node.parts and all(isinstance(part, exp.Identifier) for part in node.parts):
            if not is_cte(node):
                tables.add(parts_of(node))
        elif isinstance(node, exp.Table):
            if node.db or not (paths := _paths(node.this)):
                return None
            files.update(paths)
        elif not _is_repeatable(node, pure_calls):
            return None
    return Inputs(frozenset(tables), frozenset(files))


def has_computed_columns(definition: str, platform: str) -> bool:
    """Whether a CREATE TABLE has a virtual column, whose expression is evaluated anew by each query."""
    try:
        return any(token.token_type is TokenType.ALIAS for token in dialect_of(platform).tokenize(definition))
    except SqlglotError:
        return True


def _calls_a_lookalike(tokens: list[Token], platform: str) -> bool:
    """Whether sqlglot takes a call for one of a built-in function, though the platform has none of that name."""
    if platform not in _SPELLINGS:
        return False
    parser = dialect_of(platform).parser_class
    return any(
        (name in parser.FUNCTIONS or name in parser.FUNCTION_PARSERS)
        and (name not in _SPELLINGS[platform] or token.token_type is TokenType.IDENTIFIER)
        for token, after in pairwise(tokens)
        if after.token_type is TokenType.L_PAREN and (name := token.text.upper())
    )


def _paths(call: exp.Expr | None) -> list[str]:
    """Return the paths that a call reads. There are none if it is no reader, or if it computes them."""
    if isinstance(call, exp.Anonymous) and call.name.upper() in _READERS:
        arguments = call.expressions
    elif isinstance(call, (exp.ReadCSV, exp.ReadParquet)):
        arguments = [call.this] if call.this else call.expressions
    else:
        return []
    given = arguments[0].expressions if arguments and isinstance(arguments[0], exp.Array) else arguments[:1]
    return [path.name for path in given] if all(path.is_string for path in given) else []


def _is_repeatable(node: exp.Expr, pure_calls: list[str]) -> bool:
    if isinstance(node, exp.Func):
        if isinstance(node.parent, exp.Dot) and node.parent.expression is node:
            return False  # A name with a schema is a UDF's.
        if isinstance(node.parent, exp.Table) and node.parent.this is node:
            return True  # It is a reader, or its table would have been refused.
        if isinstance(node, exp.Anonymous):
            return isinstance(node.this, str) and node.this.upper() in pure_calls  # A name in quotes is a UDF's too.
        return type(node).__name__ in _PURE
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier) and not node.this.quoted:
        return node.name.upper() not in _BARE_FUNCTIONS
    if isinstance(node, exp.Literal):
        return node.name.strip().lower() not in _CLOCK_TEXTS
    if isinstance(node, exp.TableFromRows):
        return isinstance(node.this, exp.Func)  # TABLE('name') hides a table from us.
    return not isinstance(node, _UNREPEATABLE)
