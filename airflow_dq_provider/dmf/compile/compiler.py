"""Compiles an assertion to the DMF that measures it and the expectation that checks the result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from airflow_dq_provider.dmf.compile.bodies import Body, body_of
from airflow_dq_provider.dmf.compile.dialect import ARGUMENT_DIALECT, DMF_DIALECT
from airflow_dq_provider.dmf.compile.encoding import Encoding
from airflow_dq_provider.dmf.compile.expectations import expectation
from airflow_dq_provider.dmf.compile.naming import (
    DATAHUB_PREFIX,
    ExpectationTag,
    Signature,
    assertion_hash,
    function_prefix,
)
from airflow_dq_provider.metrics.binding import BoundAssertion, Column
from airflow_dq_provider.metrics.catalog import METRICS, SCALAR_TYPES
from airflow_dq_provider.metrics.measure import table_scope, with_columns
from airflow_dq_provider.metrics.rule import Rule, rule_of
from airflow_dq_provider.metrics.scope import Scope
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion, MetricAssertion, RowAssertion
from airflow_dq_provider.model.bounds import Sensitivity
from airflow_dq_provider.model.names import ObjectName, SchemaName
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.tables import UNSTATED
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.sql import quoting

SYSTEM = SchemaName("SNOWFLAKE", "CORE")
ARGUMENT = "DQ_ROWS"
_ARGUMENT_TYPES = (*SCALAR_TYPES, "BOOLEAN")
# Snowflake does not say whether these follow a column's collation.
_COMPARE_TEXT = ("UNIQUE_COUNT", "DUPLICATE_COUNT", "BLANK_COUNT", "UNTRIMMED_STRING_COUNT")
_UNITS = {
    Encoding.PLAIN: "",
    Encoding.WHOLE: " Minus 9e37 means no data.",
    Encoding.SHARE: " In billionths of a percent.",
    Encoding.FRACTION: " In billionths. Minus 9e37 means no data.",
    Encoding.EXTREME: " In billionths, moved 1e15 away from zero. Nearer zero, in 1e-24. Minus 9e37 means no data.",
    Encoding.QUERY: " In billionths. Minus 9e37 means no data, and minus 7e37 several rows.",
    Encoding.GROUPS: " How many groups fail, or minus how many only warn. Minus 9e37 means no groups.",
}
_UNITS |= {
    one.with_unreadable: f"{_UNITS[one]} Minus 6e37 means an unreadable value."
    for one in (Encoding.WHOLE, Encoding.FRACTION, Encoding.EXTREME)
}
BodyBuilder = Callable[[BoundAssertion, Scope, Settings], Body]


@dataclass(frozen=True, slots=True)
class Function:
    name: ObjectName
    body: str
    description: str
    signature: Signature


class Target(NamedTuple):
    """A function and its columns. Together they identify an association (a DMF attached to a table) on that table."""

    function: ObjectName
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.function.name}({', '.join(self.columns)})"


@dataclass(frozen=True, slots=True)
class Dmf:
    """An assertion compiled to a DMF. ``function`` is the custom DMF that we must create, if any."""

    bound: BoundAssertion
    target: Target
    encoding: Encoding
    rule: Rule
    function: Function | None = None
    predicate: str | None = None

    @property
    def names_function(self) -> bool:
        """Whether this is a ``type: dmf`` assertion. It names its function, so we cannot substitute a custom one."""
        return isinstance(self.bound.assertion, DmfAssertion)

    @property
    def reads_by_name(self) -> bool:
        """Whether its body names columns that are not its arguments."""
        bound = self.bound
        if bound.sides:
            return True
        named = {column.name for column in _columns_read(bound)}
        return any(sql.has_query for sql in bound.assertion.sql) or not named <= set(self.target.columns)

    @property
    def anomaly_detection(self) -> Sensitivity | None:
        assertion = self.bound.assertion
        return assertion.anomaly_detection if isinstance(assertion, DmfAssertion) else None

    @property
    def expression(self) -> str:
        return "VALUE = 1" if self.encoding is Encoding.VERDICT else expectation(self.rule, self.encoding)

    @property
    def tag(self) -> ExpectationTag:
        return self.tag_for(joined=False)

    def tag_for(self, *, joined: bool) -> ExpectationTag:
        variant = digest(self.predicate, length=4) if self.predicate else ""
        return ExpectationTag(assertion_hash(self.bound.assertion.id), joined, variant)


def compile_dmf(bound: BoundAssertion, settings: Settings, build: BodyBuilder = body_of) -> Dmf:
    assertion = bound.assertion
    rule = _rule(assertion)
    columns = tuple(column.name for column in bound.columns)
    if isinstance(assertion, DmfAssertion):
        return Dmf(bound, Target(assertion.function, columns), Encoding.PLAIN, rule, predicate=bound.predicate)
    if settings.style == "datahub":
        return _in_datahub_style(bound, rule, settings, build)
    if system := _system_function(bound):
        return Dmf(bound, Target(SYSTEM.object(system), columns), Encoding.PLAIN, rule)
    return compile_custom(bound, settings, build)


def _rule(assertion: Assertion) -> Rule:
    """Under ``group_by``, the body judges a group without data. All that is left to the rule is a lack of groups."""
    rule = rule_of(assertion)
    if not assertion.groups:
        return rule
    return replace(rule, on_no_data=Status.PASS if assertion.pass_on_no_data else Status.NO_DATA)


def _system_function(bound: BoundAssertion) -> str | None:
    assertion = bound.assertion
    name = assertion.metric if isinstance(assertion, MetricAssertion) else None
    if isinstance(assertion, RowAssertion) and assertion.topic == "is_not_null" and assertion.threshold.type == "count":
        name = "null_count"
    # We cannot use Snowflake's own FILTER: it allows one for each function and column, and results do not show it.
    if not name or bound.filter or bound.reading or assertion.groups or assertion.limit:
        return None
    metric = METRICS[name]
    if metric.system in _COMPARE_TEXT and any(column.type.collation for column in bound.columns):
        return None
    return metric.system if all(column.type.name in metric.system_types for column in bound.columns) else None


def compile_custom(bound: BoundAssertion, settings: Settings, build: BodyBuilder = body_of) -> Dmf:
    """Compile an assertion to a custom DMF that is named by a hash of its body.

    Tables with the same check then share one function, and a function never has to be replaced. Where possible the body
    reads its argument rather than a named table, so that on a clone it measures the clone.
    """
    assertion = bound.assertion
    columns = _columns_read(bound)
    has_query = any(sql.has_query for sql in assertion.sql)
    if has_query or any(column.type.name not in _ARGUMENT_TYPES for column in columns):
        # A query names its tables anyway, and Snowflake does not promise to take other types as arguments.
        columns, measured = (), _body(bound, None, settings, build)
    else:
        measured = _body(bound, {column: argument_name(at) for at, column in enumerate(columns)}, settings, build)
    columns = columns or (_placeholder(bound),)
    body, types = measured.query, tuple(str(column.type) for column in columns)
    stem = assertion.topic + ("_by_group" if assertion.groups else "")
    signature = Signature(settings.owner, digest(body, *types), types)
    name = settings.require_dmf_schema().object(f"{function_prefix(settings.owner)}{stem.upper()}_{signature.body}")
    counts_rows = isinstance(assertion, RowAssertion) and not assertion.groups
    what = f"Rows that fail {stem}" if counts_rows else f"Measures {stem}"
    function = Function(name, body, f"{what}.{_UNITS[measured.encoding]}", signature)
    target = Target(name, tuple(column.name for column in columns))
    return Dmf(bound, target, measured.encoding, _rule(assertion), function)


def for_any_type(dmf: Dmf, settings: Settings) -> Dmf:
    """Return the DMF that ``compile`` writes in the datahub style when the files do not give a column's exact type.

    That of a minimum, a mean or the like is right for every type of number. Any other DMF is returned as it is.
    """
    bound = dmf.bound
    if not isinstance(bound.assertion, MetricAssertion):
        return dmf
    if METRICS[bound.assertion.metric].unit not in ("column", "fraction"):
        return dmf
    untyped = replace(bound, columns=tuple(column._replace(type=UNSTATED) for column in bound.columns))
    return replace(compile_dmf(untyped, settings), bound=bound)


def stand_in_for(dmf: Dmf) -> Dmf:
    """Return a copy of a custom DMF under another name, to measure the table while the function is being replaced."""
    assert dmf.function
    owner, body, _ = dmf.function.signature
    name = dmf.function.name._replace(name=f"{function_prefix(owner)}STAND_IN_{digest(dmf.tag.assertion, body)}")
    return replace(dmf, target=dmf.target._replace(function=name), function=replace(dmf.function, name=name))


def argument_name(position: int) -> str:
    return f"DQ_{position + 1}"


def _columns_read(bound: BoundAssertion) -> tuple[Column, ...]:
    return tuple(dict.fromkeys((*bound.columns, *bound.filter_columns, *bound.group_columns)))


def _body(bound: BoundAssertion, arguments: dict[Column, str] | None, settings: Settings, build: BodyBuilder) -> Body:
    """``arguments`` has each column's name in the DMF's argument. With None, the body reads the table by name."""
    own = bound.sides[0] if bound.sides else bound
    scope = _table_scope(own) if arguments is None else _argument_scope(own, arguments)
    # These modules are loaded only when needed, since loading is much of what a compile costs.
    if bound.assertion.groups:
        from airflow_dq_provider.dmf.compile.group_bodies import group_body

        keys = None if arguments is None else [arguments[column] for column in bound.group_columns]
        return group_body(bound, scope, settings, keys)
    if bound.sides:
        from airflow_dq_provider.dmf.compile.comparison_bodies import comparison_body

        return comparison_body(bound, scope, settings)
    return build(bound, scope, settings)


def _table_scope(bound: BoundAssertion) -> Scope:
    return replace(table_scope(bound, None), dialect=DMF_DIALECT)


def _argument_scope(bound: BoundAssertion, names: dict[Column, str]) -> Scope:
    """Return a scope that reads the DMF's table argument, whose columns are named DQ_1, DQ_2 and so on.

    The columns that the user's SQL reads are aliased back to their real names, so that it needs no rewriting.
    """
    source = ARGUMENT
    if bound.filter_columns:
        named = (
            f"{ARGUMENT_DIALECT.collated(names[column], column.type)} AS {quoting.quoted(column.name)}"
            for column in bound.filter_columns
        )
        kept = dict.fromkeys(names[column] for column in (*bound.columns, *bound.group_columns))
        source = f"(SELECT {', '.join([*kept, *named])} FROM {ARGUMENT})"
    scope = replace(_table_scope(bound), dialect=ARGUMENT_DIALECT, table=source)
    return with_columns(scope, bound, [names[column] for column in bound.columns])


def _placeholder(bound: BoundAssertion) -> Column:
    """Return a column to attach a DMF to when it reads none, because Snowflake requires one.

    Snowflake lists no argument types. Beyond the usual ones, only ARRAY is known to work.
    """
    columns = bound.table.columns.items()
    known = (column for types in (_ARGUMENT_TYPES, ("ARRAY",)) for column in columns if column[1].name in types)
    return Column(*next(known, next(iter(columns))))


def _in_datahub_style(bound: BoundAssertion, rule: Rule, settings: Settings, build: BodyBuilder) -> Dmf:
    """Compile an assertion to a DMF that DataHub's ingestion can read.

    DataHub expects the assertion's id in the function's name and a result of 1 or 0, so the body includes the table and
    the threshold.
    """
    assertion = bound.assertion
    measured = _body(bound, None, settings, build)
    passes = expectation(rule, measured.encoding, "DQ_VALUE")
    body = f"SELECT CASE WHEN {passes} THEN 1 ELSE 0 END\nFROM ({measured.query})"
    column = _placeholder(bound)
    description = assertion.description or f"{assertion.name} ({assertion.urn})"
    type_ = str(column.type)
    signature = Signature(settings.owner, digest(body, type_, description), (type_,))
    name = settings.require_dmf_schema().object(DATAHUB_PREFIX + assertion.id.upper())
    return Dmf(
        bound, Target(name, (column.name,)), Encoding.VERDICT, rule, Function(name, body, description, signature)
    )
