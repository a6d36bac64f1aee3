from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_dq_provider.dmf.compile.encoding import Encoding, judge_stored
from airflow_dq_provider.dmf.compile.expectations import expectation
from airflow_dq_provider.metrics.conditions import OPERATORS
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.sql.expectation import parse_expectation

NUMBERS = st.sampled_from(
    ["-2.5", "-1", "-2e-12", "0", "1e-30", "0.0000000005", "0.000000001", "2", "2.5", "1e28", "-3e30", "9e37"]
).map(Decimal)


@st.composite
def rules(draw):
    name = draw(st.sampled_from([name for name, operator in OPERATORS.items() if operator.holds]))
    count = {"nothing": 0, "value": 1}.get(OPERATORS[name].takes, 2)
    values = tuple(Value(str(number)) for number in sorted(draw(st.lists(NUMBERS, min_size=count, max_size=count))))
    return Rule("x", Condition(name, values), draw(st.sampled_from([Status.NO_DATA, Status.PASS, Status.FAIL])))


@settings(max_examples=400)
@given(rules(), st.sampled_from([one for one in Encoding if one is not Encoding.VERDICT]))
def test_snowflakes_expectation_passes_exactly_what_we_pass_or_only_warn_of(rule, encoding):
    snowflake = parse_expectation(expectation(rule, encoding)).holds
    near = [int(encoding.of_threshold(value.number)) + step for value in rule.condition.values for step in (-1, 0, 1)]
    possible = [stored for stored in near if abs(stored) < 5 * 10**37 or not encoding.scaled]
    possible = [stored for stored in possible if abs(stored) != 10**15 or encoding is not Encoding.EXTREME]
    for stored in (0, 1, *possible, *encoding.markers):
        verdict = judge_stored(rule, encoding, stored)
        assert snowflake(Decimal(stored)) is (verdict.status is Status.PASS or verdict.only_warns), stored


@given(rules())
def test_a_rule_survives_history(rule):
    assert Rule.from_json(rule.to_json()) == rule


def test_a_stored_value_is_read_in_any_notation():
    assert [
        Encoding.FRACTION.decode(text).value for text in ("-4250000000", "-4.25e+09", "-9.000000000000000e+37")
    ] == [
        Decimal("-4.25"),
        Decimal("-4.25"),
        None,
    ]
