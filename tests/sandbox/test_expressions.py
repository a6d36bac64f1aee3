from datetime import date, datetime, time, timedelta, timezone
from decimal import ROUND_HALF_UP, Context, Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

NINES = 10**38 - 1
ORDERS = "FROM shop.core.orders"


def naive(*parts):
    return datetime(*parts)  # noqa: DTZ001


def same(actual, expected):
    """Equal in type and spelling too, so that 1, 1.0 and 1.000000 are told apart."""
    return repr(actual) == repr(expected)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2 / 7", Decimal("0.285714")),
        ("1 / 10000000", Decimal("0.000000")),
        ("-1 / 2000000", Decimal("-0.000001")),
        ("1.5 / 4", Decimal("0.3750000")),
        ("2::NUMBER(38,9) / 3", Decimal("0.666666666667")),
        ("2::NUMBER(38,20) / 3", Decimal("0.66666666666666666667")),
        ("1 / 0.25", Decimal("4.000000")),
        ("1 / 128", Decimal("0.007813")),
        ("1 / 0.3", Decimal("3.333333")),
        (f"{NINES} / {10**30}", Decimal("100000000.000000")),
        ("1::FLOAT / 4", 0.25),
        ("NULL / 0", None),
        ("DIV0(1, 0)", Decimal("0.000000")),
        (f"{NINES} - 1", NINES - 1),
        (f"-{NINES} + 1", 1 - NINES),
        (f"{10**19} * {10**18}", 10**37),
        ("2000000000 * 2000000000 * 3", 12 * 10**18),
        (f"MOD({NINES}, 10)", 9),
        ("MOD(-7, 3)", -1),
        ("5.5 % 2", Decimal("1.5")),
        ("1e3", 1000),
        ("1.50 * 2", Decimal("3.0")),
        ("0.1 + 0.2 = 0.3", True),
        ("2.5::NUMBER", 3),
        ("(-2.5)::INT", -3),
        ("2.5::FLOAT::NUMBER(38,0)", 3),
        ("'0.125'::NUMBER(38,2)", Decimal("0.13")),
        ("TRUE::NUMBER", 1),
        ("FLOOR(-1.5)", -2),
        ("CEIL(9.1)", 10),
        ("FLOOR(1.5::FLOAT)", 1.0),
        ("ROUND(1.255, 2)", Decimal("1.26")),
        ("ROUND(1250, -2)", 1300),
        ("SIGN(-0.5)", -1),
        ("ABS(-0.5)", Decimal("0.5")),
        ("GREATEST(1, 2.5)", Decimal("2.5")),
        ("GREATEST(1, NULL)", None),
        ("COALESCE(NULL, 1, 0.5)", Decimal("1.0")),
        (f"IFF(TRUE, {NINES}, 0)", NINES),
        ("IFF(NULL, 1, 2)", 2),
        ("NULLIF(1, 1.0)", None),
        ("'NaN'::FLOAT = 'NaN'::FLOAT AND 'NaN'::FLOAT > 'inf'::FLOAT", True),
        ("1 NOT IN (2, NULL)", None),
        ("'10' > 9", True),
        ("TRY_TO_NUMBER('4.5')", 5),
        ("TRY_TO_NUMBER('1_000')", None),
        ("TRY_TO_NUMBER('1.25', 10, 1)", Decimal("1.3")),
        ("TRY_TO_DOUBLE('x')", None),
        ("DECODE(NULL, 1, 'a', NULL, 'b', 'c')", "b"),
        ("CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END", "b"),
        ("SQRT(4)", 2.0),
    ],
)
def test_numbers(shared, expression, expected):
    assert same(shared.value(f"SELECT {expression}"), expected)


numbers = st.builds(
    lambda digits, scale: Decimal(digits).scaleb(-scale),
    st.integers(-(10**17), 10**17) | st.integers(-(10**8), 10**8),
    st.integers(0, 8),
)


@settings(max_examples=100, deadline=None, database=None)
@given(numbers, numbers.filter(bool), st.sampled_from([0, 10, 38]))
def test_division_is_exact_and_rounds_half_away(shared, dividend, divisor, spare_digits):
    scale = -dividend.as_tuple().exponent
    precision = min(38, max(len(dividend.as_tuple().digits), scale) + spare_digits)
    exact = Context(prec=100, rounding=ROUND_HALF_UP)
    expected = exact.quantize(exact.divide(dividend, divisor), Decimal(1).scaleb(-max(scale, min(scale + 6, 12))))
    assert shared.value(f"SELECT ({dividend:f})::NUMBER({precision},{scale}) / ({divisor:f})") == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SUM(ref) FROM shop.core.ledger", 18014398509481985),
        ("AVG(ref) FROM shop.core.ledger", Decimal("9007199254740992.500000")),
        ("MEDIAN(ref) FROM shop.core.ledger", Decimal("9007199254740992.500")),
        (f"AVG(amount) {ORDERS}", Decimal("49.71875000")),
        (f"AVG(DISTINCT customer) {ORDERS}", Decimal("33.000000")),
        (f"PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY amount) {ORDERS}", Decimal("0.00750")),
        (f"PERCENTILE_CONT(0.75) WITHIN GROUP (ORDER BY amount DESC) {ORDERS}", Decimal("0.00750")),
        ("STDDEV($1) FROM VALUES (1), (3), (5)", 2.0),
        ("STDDEV($1) FROM VALUES (1), ('NaN'::FLOAT)", float("nan")),
        ("SUM($1) FROM VALUES (1), ('inf'::FLOAT)", float("inf")),
        ("AVG(id) FROM shop.core.no_orders", None),
        ("COUNT_IF(id > 0) FROM shop.core.no_orders", None),
        (f"COUNT_IF(id > NULL) {ORDERS}", 0),
        (f"COUNT(DISTINCT customer, country) {ORDERS}", 8),
        (f"COUNT_IF(customer IN (SELECT id FROM shop.core.customers)) {ORDERS}", 8),
        (f"COUNT_IF(amount > (SELECT AVG(amount) {ORDERS})) {ORDERS}", 2),
        (f"LISTAGG(id, '-') WITHIN GROUP (ORDER BY id DESC) {ORDERS} WHERE id < 4", "3-2-1"),
        (f"MAX_BY(status, amount) {ORDERS}", "sent"),
        ("COUNT(*) - COUNT(id) FROM shop.core.clicks", 1),
    ],
)
def test_aggregates(shared, query, expected):
    assert same(shared.value(f"SELECT {query}"), expected)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (r"'a\\b\'c''d\n\x24\0\101\u00e6\d\"'", "a\\b'c'd\n$\0Aæd\""),
        (r"'\ud83d\ude00'", "😀"),
        (r"$$a\n'b'$$", r"a\n'b'"),
        ("'$name -- /* ; ? :1 %s'", "$name -- /* ; ? :1 %s"),
        ("LENGTH('Ærø 東京')", 6),
        (r"TRIM(' \t\u00a0a\u00a0 ')", "\t\u00a0a\u00a0"),
        ("INITCAP('o''neill mc-DONALD a_b 1st')", "O'neill Mc-Donald A_B 1st"),
        ("INITCAP('')", ""),
        ("UPPER('æ') || LOWER('Ø') || 1.50::NUMBER(5,2)", "Æø1.50"),
        ("CONCAT('a', NULL)", None),
        ("CONTAINS('50% off', '%') AND STARTSWITH('ab', 'a') AND NOT ENDSWITH('ab', 'a')", True),
        ("'50%' LIKE '50!%' ESCAPE '!' AND 'A' ILIKE ANY ('x', 'a') AND 'a' NOT LIKE 'b'", True),
        (r"REGEXP_LIKE('A-102x', 'A-\\d+')", False),
        ("REGEXP_LIKE('ab', 'a|ab')", True),
        ("REGEXP_LIKE('A', 'a', 'ci') AND NOT REGEXP_LIKE('A', 'a', 'ic')", True),
        (r"REGEXP_LIKE('a\nb', 'a.b', 's') AND 'a\nb' NOT RLIKE 'a.b'", True),
        (r"REGEXP_LIKE('(?', '[(?]+') AND REGEXP_LIKE('', '\\(?')", True),
        ("REGEXP_COUNT('a1b22', '[0-9]+')", 2),
        ("REGEXP_SUBSTR('a1b22', '[0-9]+', 1, 2)", "22"),
        ("REGEXP_REPLACE('a1b22', '[0-9]')", "ab"),
        ("SUBSTR('abcdef', 1 + 1, 2) || LPAD(7, 3, '0') || SPLIT_PART('a,b', ',', 2)", "bc007b"),
        ("SHA2('a')", "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"),
        ("TRY_PARSE_JSON('{\"a\": ') IS NULL AND TRY_PARSE_JSON('17') IS NOT NULL", True),
        ('PARSE_JSON(\'{"a": {"B": [5, "x"]}}\'):a.B[1]::STRING', "x"),
        (f"PARSE_JSON('{NINES}')::NUMBER", NINES),
        (f"TO_VARIANT({NINES})", str(NINES)),
        ("TYPEOF(PARSE_JSON('{\"a\": 1}'):a)", "INTEGER"),
        ("TO_JSON(OBJECT_CONSTRUCT('a', 1, 'b', NULL, 'c', ARRAY_CONSTRUCT('x')))", '{"a":1,"c":["x"]}'),
        ("ARRAY_TO_STRING([1, 'a'], ',')", "1,a"),
        ("HASH(1, NULL) = HASH(1, NULL) AND HASH(1, NULL) <> HASH(NULL, 1)", True),
        ("ARRAY_SIZE(SPLIT('a,b', ','))", 2),
    ],
)
def test_text(shared, expression, expected):
    assert same(shared.value(f"SELECT {expression}"), expected)


NOON = int(datetime(2024, 3, 10, 12, tzinfo=timezone.utc).timestamp())


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("NULL::TIMESTAMP_NTZ", None),
        ("NULL::TIMESTAMP_LTZ", None),
        ("NULL::TIMESTAMP_TZ", None),
        ("'1969-12-31 23:59:59.25'::TIMESTAMP", naive(1969, 12, 31, 23, 59, 59, 250000)),
        ("'9999-12-31 23:59:59.999999'::TIMESTAMP", naive(9999, 12, 31, 23, 59, 59, 999999)),
        ("'10:11:12'::TIME", time(10, 11, 12)),
        ("DATE_PART(EPOCH_MICROSECOND, '2024-03-10'::DATE)", (NOON - 43200) * 10**6),
        ("DATE_PART(EPOCH_MICROSECOND, '2024-03-10 12:00:00'::TIMESTAMP_NTZ)", NOON * 10**6),
        ("DATE_PART(EPOCH_MICROSECOND, '2024-03-10 05:00:00'::TIMESTAMP_LTZ)", NOON * 10**6),
        ("DATE_PART(EPOCH_MICROSECOND, '2024-03-10 14:00:00 +02:00'::TIMESTAMP_TZ)", NOON * 10**6),
        ("DATE_PART('epoch_second', '1969-12-31 23:59:59.5'::TIMESTAMP)", -1),
        ("CONVERT_TIMEZONE('Asia/Tokyo', 'UTC', '2024-03-10 21:00'::TIMESTAMP_NTZ)", naive(2024, 3, 10, 12)),
        ("CONVERT_TIMEZONE('UTC', '2024-03-10 05:00'::TIMESTAMP_LTZ)::TIMESTAMP_NTZ", naive(2024, 3, 10, 12)),
        ("'2024-03-10T12:00:00Z'::TIMESTAMP_LTZ::TIMESTAMP_NTZ", naive(2024, 3, 10, 5)),
        ("'2024-03-11 01:00:00+09:00'::TIMESTAMP_TZ::DATE", date(2024, 3, 11)),
        ("'2024-03-10 21:00:00+09:00'::TIMESTAMP_TZ = '2024-03-10 12:00:00 +0000'::TIMESTAMP_TZ", True),
        ("'2024-03-10 12:00'::TIMESTAMP_NTZ = '2024-03-10 12:00:00Z'::TIMESTAMP_LTZ", False),
        ("'2024-03-10 12:00:00-03:30'::TIMESTAMP_TZ::VARCHAR", "2024-03-10 12:00:00.000 -0330"),
        ("TRY_TO_TIMESTAMP('soon')", None),
        ("TRY_CAST('soon' AS TIMESTAMP_TZ)", None),
        ("TO_DATE('31/01/2024', 'DD/MM/YYYY')", date(2024, 1, 31)),
        ("TO_CHAR('2024-01-31'::DATE, 'YYYY\"x\"MM')", "2024x01"),
        (f"TO_TIMESTAMP_NTZ({NOON}000, 3)", naive(2024, 3, 10, 12)),
        ("DATEADD(month, 1, '2024-01-31'::DATE)", date(2024, 2, 29)),
        ("'2024-01-31'::DATE - INTERVAL '1 day, 2 hours'", naive(2024, 1, 29, 22)),
        ("'2024-03-01'::DATE - '2024-02-01'::DATE", 29),
        ("'2024-03-01'::DATE - 1", date(2024, 2, 29)),
        ("DATEDIFF(hour, '2024-01-01 00:59:59'::TIMESTAMP, '2024-01-01 01:00:00'::TIMESTAMP)", 1),
        ("DATE_TRUNC('day', '2024-03-11 01:00:00+09:00'::TIMESTAMP_TZ)::VARCHAR", "2024-03-11 00:00:00.000 +0900"),
        ("CURRENT_DATE = CURRENT_TIMESTAMP()::DATE AND SYSDATE() > CURRENT_TIMESTAMP::TIMESTAMP_NTZ", True),
    ],
)
def test_dates(shared, expression, expected):
    assert same(shared.value(f"SELECT {expression}"), expected)


def test_an_ltz_arrives_in_the_session_zone_and_a_tz_with_its_own_offset(shared):
    ((local, fixed),) = shared("SELECT $1::TIMESTAMP_LTZ, $1::TIMESTAMP_TZ FROM VALUES ('2024-01-01 09:00:00+09:00')")
    assert local == fixed == datetime(2024, 1, 1, tzinfo=timezone.utc)
    assert (local.utcoffset(), fixed.utcoffset()) == (timedelta(hours=-8), timedelta(hours=9))


def test_one_instant_is_one_value_whatever_its_offset(shared):
    rows = "(SELECT $1::TIMESTAMP_TZ AS t FROM VALUES ('2024-01-01 09:00:00+09:00'), ('2024-01-01 00:00:00Z'))"
    assert shared.value(f"SELECT COUNT(DISTINCT t) FROM {rows}") == 1
    assert len(shared(f"SELECT DISTINCT t FROM {rows}")) == 1
    assert [count for _, count in shared(f"SELECT t, COUNT(*) FROM {rows} GROUP BY t")] == [2]


@pytest.mark.parametrize(
    ("expression", "errno", "fragment"),
    [
        ("1 / 0", 100051, "Division by zero"),
        ("1::FLOAT / 0", 100051, "Division by zero"),
        ("MOD(1, 0)", 100051, "Division by zero"),
        (f"{NINES} + 1", 100046, "out of representable range"),
        (f"SUM($1) FROM VALUES ({NINES}), (1)", 100046, "out of representable range"),
        ("1000::NUMBER(3,0)", 100046, "out of representable range"),
        ("'NaN'::FLOAT::NUMBER", 100046, "out of representable range"),
        ("'12 kg'::NUMBER", 100038, "Numeric value '12 kg' is not recognized"),
        ("'abc'::VARCHAR(2)", 100078, "too long"),
        ("TRY_CAST(1.5::FLOAT AS NUMBER)", 1065, "TRY_CAST"),
        ("CURRENT_DATE > 1", 1044, "Invalid argument types"),
        ("SUM(TRUE)", 1044, "Invalid argument types"),
        ("REGEXP_LIKE('a', 'a+?')", 100048, "Invalid regular expression"),
        ("REGEXP_LIKE('a', '(?i)a')", 100048, "Invalid regular expression"),
        ("'a' RLIKE '(?:a)'", 100048, "Invalid regular expression"),
        (r"REGEXP_LIKE('aa', '(a)\\1')", 100048, "Invalid regular expression"),
        ("REGEXP_LIKE('a', '(a')", 100048, "Invalid regular expression"),
        ("REGEXP_INSTR('a', '(?=a)')", 100048, "Invalid regular expression"),
        ("CONVERT_TIMEZONE('Mars/Olympus', 'UTC', SYSDATE())", 100098, "Unknown timezone"),
        ("current_setting('threads')", 2140, "Unknown function CURRENT_SETTING"),
        ("TRUE IS TRUE", 1003, "syntax error"),
        ("'open", 1003, "syntax error line 1 at position 7"),
        ("1,, 2", 1003, "syntax error"),
        ("1 AS rows", 1003, "unexpected 'rows'"),
        ("(SELECT id FROM shop.core.orders)", 90150, "more than one row"),
    ],
)
def test_refusals(shared, expression, errno, fragment):
    error = shared.error(f"SELECT {expression}")
    assert (error.errno, fragment in error.msg) == (errno, True), error.msg
