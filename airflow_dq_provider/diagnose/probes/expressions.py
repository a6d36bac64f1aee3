"""Probes of what SQL expressions and system DMFs give."""

from __future__ import annotations

from airflow_dq_provider.diagnose.probes.probe import (
    BrokenError,
    Waiting,
    asks,
    assumes,
    describe_acceptance,
    must_work,
    verdict,
)
from airflow_dq_provider.diagnose.probes.workspace import COLLATED, Workspace
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.sql import quoting


def _call(workspace: Workspace, system_dmf: str, table: ObjectName) -> object:
    return workspace.value(f"SELECT SNOWFLAKE.CORE.{system_dmf}(SELECT N FROM {table})")


def _matches(text: str, pattern: str) -> str:
    return f"SELECT REGEXP_LIKE({quoting.text(text)}, {quoting.text(pattern)})"


@assumes(
    "The system DMFs that we use in place of our own SQL count the same rows.",
    otherwise="An assertion gives one value as a DMF and another by query.",
)
def system_counts_agree(workspace: Workspace) -> str:
    texts = ("'a'", "'a'", "'a'", "''", "'  '", r"'\t'", "' 1'", "'1e3'", "'{}'", "NULL", "NULL")
    table = workspace.table(", ".join(f"({text})" for text in texts), "N VARCHAR")
    sql = workspace.warehouse.dialect
    present = "COUNT_IF(N IS NOT NULL AND {})".format
    ours = {
        "NULL_COUNT": "COUNT_IF(N IS NULL)",
        "UNIQUE_COUNT": "COUNT(DISTINCT N)",
        "DUPLICATE_COUNT": "MAX(2)",  # The letter, and NULL.
        "BLANK_COUNT": present(f"{sql.empty_if_blank('N')} = ''"),
        "UNTRIMMED_STRING_COUNT": present(f"{sql.length('N')} <> {sql.length(sql.trim('N'))}"),
        "INVALID_NUMERIC_TYPE_CAST_COUNT": present(sql.is_not_a_number("N")),
        "INVALID_JSON_COUNT": present(sql.is_not_json("N")),
    }
    with must_work():
        (counts,) = workspace.warehouse.query(
            f"SELECT {', '.join(f'{v} AS {k}' for k, v in ours.items())} FROM {table}"
        )
        given = {name: _call(workspace, name, table) for name in ours}
    wrong = [f"{name} gave {given[name]} instead of {counts[name]}" for name in ours if given[name] != counts[name]]
    return verdict(not wrong, f"{'; '.join(wrong)}." if wrong else f"All {len(ours)} agreed.")


@asks(
    "Is BLANK_PERCENT of all rows, is STDDEV the sample form, and is an accented letter a special character?",
    either_way="Our own metrics do not use them. A 'type: dmf' assertion judges whatever Snowflake gives.",
)
def details_of_system_dmfs(workspace: Workspace) -> str:
    texts, numbers = workspace.table("(''), ('é'), (NULL), (NULL)", "N VARCHAR"), workspace.table("(1), (3), (5)")
    blank, special = (_call(workspace, name, texts) for name in ("BLANK_PERCENT", "SPECIAL_CHARACTER_COUNT"))
    return (
        f"BLANK_PERCENT is of {'all rows' if blank == 25 else 'the values'}, "
        f"STDDEV is the {'sample' if _call(workspace, 'STDDEV', numbers) == 2 else 'population'} form, "
        f"and SPECIAL_CHARACTER_COUNT of an accent and an empty text is {special}."
    )


@asks("What does a system count give when called on no rows?", either_way="check reads both NULL and 0 as 0.")
def direct_call_on_no_rows(workspace: Workspace) -> str:
    count = _call(workspace, "NULL_COUNT", workspace.table(None))
    return f"NULL_COUNT gave {'NULL' if count is None else count}."


@assumes(
    "We read a DATE or a TIMESTAMP_NTZ in the assertion's zone, whatever the session's.",
    otherwise="Freshness from a column is off by the session's offset from UTC.",
)
def times_ignore_the_session_zone(workspace: Workspace) -> str:
    sql = workspace.warehouse.dialect
    with workspace.own_sessions() as warehouse, must_work():
        warehouse.query("ALTER SESSION SET TIMEZONE = 'Asia/Kolkata'")
        for type_ in ("DATE", "TIMESTAMP_NTZ"):
            for zone, hours in (("UTC", 24), ("Asia/Tokyo", 15)):
                micros = sql.epoch_micros(f"CAST('1970-01-02' AS {type_})", ColumnType.parse(type_), zone)
                off = warehouse.query(f"SELECT {micros} AS MICROS")[0]["MICROS"] / 3.6e9 - hours
                verdict(not off, f"A {type_} in {zone} was off by {off:g} hours.")
    return "We did."


@assumes(
    "The rarer escapes and classes that validate allows in a pattern work.",
    otherwise="An assertion with such a pattern is an error, or fails good rows.",
)
def patterns_that_we_allow(workspace: Workspace) -> str:
    texts = {r"\t\n\r\f\v": "\t\n\r\f\v", r"\x41": "A", r"[[:word:]]+": "a_1", r"[\d-]+": "1-2", "a{1000}": "a" * 1000}
    with must_work():
        missed = [pattern for pattern, text in texts.items() if not workspace.value(_matches(text, pattern))]
    return verdict(not missed, f"These did not match: {' '.join(missed)}" if missed else "They all matched.")


@asks("Does a pattern take groups, flags and anchors beyond POSIX?", either_way="validate refuses them.")
def patterns_beyond_posix(workspace: Workspace) -> str:
    patterns = ("(?:a)", "(?i)A", "(?=a)a", r"\Aa")
    return describe_acceptance({pattern: workspace.refusal(_matches("a", pattern)) for pattern in patterns})


@assumes(
    "COLLATE(column, '') makes a case-insensitive column compare exactly, and lets a pattern match it.",
    otherwise="On a column with a collation, patterns are errors, and values in the wrong case pass.",
)
def removing_a_collation(workspace: Workspace) -> str:
    table = workspace.table("('a'), ('A')", COLLATED)
    tests = "COUNT_IF(COLLATE(N, '') = 'a') + COUNT_IF(REGEXP_LIKE(COLLATE(N, ''), 'a'))"
    with must_work():
        verdict(workspace.value(f"SELECT {tests} FROM {table}") == 2, "'A' still counted as 'a'.")
    refusal = workspace.refusal(f"SELECT REGEXP_LIKE(N, 'a') FROM {table}")
    return f"It does. Without it, a pattern is {'refused' if refusal else 'accepted'}."


@asks("Does a DMF see its column's collation?", either_way="Such a column gets a custom DMF, which names it.")
def collation_in_a_dmf(workspace: Workspace) -> str:
    table = workspace.table("('a'), ('A')", COLLATED)
    function = workspace.function("SELECT COUNT(DISTINCT N) FROM R", "VARCHAR")
    custom, system = (
        workspace.value(f"SELECT {function}(SELECT N FROM {table})"),
        _call(workspace, "UNIQUE_COUNT", table),
    )
    return f"In 'a' and 'A', a custom DMF found {custom} distinct values, and UNIQUE_COUNT {system}."


@asks(
    "Do exact numbers overflow in a comparison at a larger scale, and in STDDEV?",
    either_way="We cast to FLOAT in both places.",
)
def exact_numbers_overflow(workspace: Workspace) -> str:
    table = workspace.table(f"({10**24}), ({2 * 10**24})", "N NUMBER(38,12)")
    forms = {"the comparison": f"COUNT_IF(N < {10**30})", "STDDEV": "STDDEV(N)"}
    return describe_acceptance({form: workspace.refusal(f"SELECT {sql} FROM {table}") for form, sql in forms.items()})


@assumes(
    "APPROX_COUNT_DISTINCT is within 5% of the truth.",
    otherwise="suggest overlooks keys, and the distinct counts in profiles mislead.",
)
def estimated_distinct_count(workspace: Workspace) -> str:
    numbers = "SELECT ROW_NUMBER() OVER (ORDER BY SEQ4()) AS N FROM TABLE(GENERATOR(ROWCOUNT => 20000))"
    estimate = workspace.value(f"SELECT APPROX_COUNT_DISTINCT(N) FROM ({numbers})")
    return verdict(abs(estimate - 20_000) <= 1000, f"It gave {estimate} for 20000.")


@assumes(
    "When a query that was submitted fails on a row, we can take that row's value out of the error.",
    otherwise="A deferred task's error shows a value from your data, in Airflow's log and in DataHub.",
)
def error_of_a_submitted_query(workspace: Workspace) -> Waiting[str]:
    table = workspace.table("('private')", "N VARCHAR")
    query_id = workspace.warehouse.submit(f"SELECT CAST(N AS NUMBER) FROM {table}")
    try:
        while workspace.warehouse.is_running(query_id):
            yield
        workspace.warehouse.fetch(query_id)
    except StatementError as error:
        return verdict("private" not in str(error), f"It read: {error}")
    raise BrokenError("The query did not fail.")
