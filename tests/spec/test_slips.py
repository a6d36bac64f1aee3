"""What would pass in silence gets a warning at its position, and with --strict exit status 2."""

import pytest

from tests.support.files import ORDERS, fresh, query, rows, volume
from tests.support.publications import Mart

ROWS = "type: field, field: a, condition: "
VOLUME = "type: volume, condition: {type: greater_than, value: 0}"
COUNT = "type: sql, condition: {type: equal_to, value: 0}, statement: select count(*) from"
TYPED = "meta: {entity_schema: [{col: a, native_type: TIMESTAMP_NTZ}, {col: d, native_type: DATE}]}"


def warned(ran, files):
    """Each warning, with the rest of the line from its position."""
    return [
        ((files.folder / p["file"]).read_text().splitlines()[p["line"] - 1][p["column"] - 1 :], p["message"])
        for p in ran.json["problems"]
        if p["level"] == "warning"
    ]


@pytest.mark.parametrize(
    ("entry", "at", "words"),
    [
        (f"{VOLUME}, filters: \"region = '${{REGION}}'\"", '"region', "filters holds ${REGION}"),
        ("type: sql, condition: {type: is_true}, statement: \"select 'a' = '${X:-a}'\"", '"select', "holds ${X:-a}"),
        (
            "type: dmf, function: accepted_values, fields: [a], expectation: VALUE = 0, predicate: \"a <> '${X}'\"",
            '"a <',
            "${X}",
        ),
        (f"{ROWS}{{type: in, value: [a, '${{env.X}}']}}", "'${env", "condition holds ${env.X}"),
        (f"{ROWS}{{type: not_equal_to, value: '{{{{ ds }}}}'}}", "'{{", "condition holds {{ ds }}"),
        (f"{ROWS}{{type: not_in, value: [a, ‘VOID’, ‘TEST’]}}", "‘VOID", "curly quotes"),
        (f"{ROWS}{{type: not_in, value: [“Paris, Texas”]}}", "“Paris", "curly quotes"),
        (f"{ROWS}{{type: not_equal_to, value: '„x“'}}", "'„x", "curly quotes"),
        (f"{ROWS}{{type: between, min: 2024-03-01, max: 2024-03-31}}, {TYPED}", "{type: betw", "less than 2024-04-01"),
        (f"{ROWS}{{type: less_than_or_equal_to, value: 2024-03-31}}, {TYPED}", "{type: less", "means 00:00"),
        (f"{VOLUME}, filters: a <= '2024-03-31', {TYPED}", "a <=", "filters lets the timestamp a run up to"),
        (f"{VOLUME}, filters: DATE '2024-03-31' >= A, {TYPED}", "DATE", "means 00:00"),
        (f"{VOLUME}, filters: a between '2024-03-01' and '2024-03-31'::date, {TYPED}", "a between", "means 00:00"),
        (f"{VOLUME}, filters: a = '2024-03-31', {TYPED}", "a =", "at least 2024-03-31 and less than 2024-04-01"),
        (f"{VOLUME}, filters: DATE '2024-03-31' = a, {TYPED}", "DATE", "be only 2024-03-31"),
        (f"{VOLUME}, filters: \"a in ('2024-03-30', '2024-03-31')\", {TYPED}", '"a in', "be only 2024-03-30"),
        (f"{COUNT} c where a <= '2024-03-31', {TYPED}", "select", "statement lets the timestamp a run up to"),
        (f"{COUNT} (select 1 from A.B.C t where t.a = '2024-03-31'), {TYPED}", "select", "be only"),
        (f"{VOLUME}, filters: region = '$REGION'", "region", "filters holds $REGION"),
        (f"{VOLUME}, filters: status = '“VOID”'", "status", "curly quotes"),
        (f"{COUNT} c where status = '‘VOID’'", "select", "curly quotes"),
        (f"{ROWS}{{type: less_than, value: 9}}, metric: percentile, percentile: 0.95", "0.95", "Did you mean 95?"),
        (f"{VOLUME}, enabled: false", "{entity", "nothing is checked"),
    ],
)
def test_a_slip_in_an_entry(files, dq, entry, at, words):
    files.text(f"version: 1\nassertions:\n  - {{entity: a.b.c, {entry}}}\n")
    ((text, message),) = found = warned(dq("validate", status=0), files)
    assert (text[: len(at)], words in message) == (at, True), message
    assert warned(dq("validate", "--strict", status=2), files) == found


@pytest.mark.parametrize(
    "entry",
    [
        f'{VOLUME}, filters: "a > 0 -- was ${{LEAST}}"',
        f"{ROWS}{{type: in, value: [O’Brien, Workers’, '’s-Hertogenbosch', 12”, $5, '{{a}}']}}",
        f"{ROWS}{{type: matches_regex, value: '\\$[0-9]{{2}}'}}",
        f"{ROWS}{{type: not_in, value: ['{{{{name}}}}', '${{x}}']}}",
        f"{VOLUME}, filters: \"a in ('$5', '$pageview', 'US$D', '$.A', $$ABC$$) and SYSTEM$TYPEOF(a) <> ''\"",
        f"{VOLUME}, filters: \"a in ('“', '”', 'O’Brien', '’s-Hertogenbosch') or a like '%“%”%'\"",
        f"{VOLUME}, filters: d = '2024-03-31' and a <> '1970-01-01' and a not in ('1900-01-01'), {TYPED}",
        f"{COUNT} other where a <= '2024-03-31', {TYPED}",
        f"{COUNT} c join other using (id) where other.a <= '2024-03-31', {TYPED}",
        f"{COUNT} (select a::date as a from c) where a <= '2024-03-31', {TYPED}",
        f"{COUNT} (with c as (select d as a from a.b.c) select 1 from c where a <= '2024-03-31'), {TYPED}",
        f"{ROWS}{{type: less_than, value: 2024-04-01}}, {TYPED}",
        f"{ROWS}{{type: less_than_or_equal_to, value: '2024-03-31 00:00'}}, {TYPED}",
        f"{ROWS}{{type: less_than_or_equal_to, value: 9999-12-31}}, {TYPED}",
        f"{VOLUME}, filters: d <= '2024-03-31' and a::date <= '2024-03-31' and a >= '2024-03-01', {TYPED}",
    ],
)
def test_what_only_resembles_a_slip(files, dq, entry):
    files.text(f"version: 1\nassertions:\n  - {{entity: a.b.c, {entry}}}\n")
    assert dq("validate", "--strict", status=0).json["problems"] == []


def test_files_without_assertions(files, dq):
    files.text("version: 1\nassertions: []")
    assert "nothing is checked" in warned(dq("check", status=0), files)[0][1]
    dq("check", "--strict", status=2)


class TestWithTheTables:
    @pytest.fixture(autouse=True)
    def loaded_at(self, shop):
        shop.execute("ALTER TABLE shop.core.orders ADD COLUMN loaded TIMESTAMP_NTZ")
        shop.execute("UPDATE shop.core.orders SET loaded = day")

    @pytest.mark.parametrize("command", ["check", "compile", "plan", "apply"])
    def test_a_bare_date_is_found_once_the_type_is_known(self, files, dq, command, monkeypatch, tmp_path):
        monkeypatch.chdir(tmp_path)
        files.write(rows("loaded", "less_than_or_equal_to", "2024-03-31"), volume(filters="day <= '2024-03-31'"))
        dq("validate", "--strict", status=0)
        refused = dq(command, "--strict", status=2)
        assert ("attach" in dq("plan").actions, (tmp_path / "target").exists()) == (True, False)
        ((_, message),) = found = warned(dq(command, status=0), files)
        assert (warned(refused, files), "lets the timestamp loaded run up to 2024-03-31" in message) == (found, True)

    @pytest.mark.parametrize(
        ("partition", "words"),
        [("loaded <= '2024-03-02'", "means 00:00"), ("status <> '${X}'", "holds ${X}"), ("status <> '“x”'", "curly")],
    )
    def test_a_slip_in_the_partition_is_told_once_a_table(self, files, dq, partition, words):
        files.write(volume(), rows("id"))
        ((text, message),) = warned(dq("check", "--partition", partition, status=0), files)
        assert (text.startswith(f'"{ORDERS}"'), words in message) == (True, True)

    @pytest.mark.parametrize("command", ["plan", "check"])
    def test_a_bare_date_in_a_statement(self, files, dq, command):
        files.write(query("select count(*) from orders where loaded between '2020-01-01' and '2020-01-31'"))
        ((text, message),) = warned(dq(command, "--strict", status=2), files)
        assert (text[:7], "statement lets the timestamp loaded run up to" in message) == ('"select', True)

    def test_strict_keeps_the_results_of_a_check_and_yields_to_an_error(self, files, dq):
        files.write(rows(filters="status = 'OPEN'"), volume("equal_to", 0))
        ran = dq("check", "--strict", status=2)
        assert (ran.verdicts, "strict" in ran.said()) == ({"rows": ("pass", 0), "volume": ("fail", 4)}, True)
        files.write(rows(filters="status = 'OPEN'"), rows("absent", name="error"))
        dq("check", "--strict", status=3)

    def test_a_warning_that_is_not_about_the_files_passes_strict(self, files, dq):
        files.write(volume(), fresh())
        dq.apply("--strict")
        assert "without a DMF" in dq("results", "--strict", status=1).said("warning")

    def test_results_that_have_no_dmf_to_read_say_so(self, files, dq):
        files.write(fresh())
        assert "nothing was checked" in warned(dq("results", status=0), files)[0][1]
        dq("results", "--strict", status=2)


class TestPublications:
    def publish(self, files, *entities, sql="select 1 from shop.core.sales", **keys):
        files.write(*(volume(entity=entity, **keys) for entity in entities))
        files.text(f'version: 1\npublications: [{{target: shop.mart.sales, sql: "{sql}"}}]', "published.yml")

    @pytest.mark.parametrize("entity", ["shop.mart.sale", "shop.marts.sales", "shpo.mart.sales", 'shop.mart."sales"'])
    def test_a_near_miss_of_the_target(self, files, dq, entity):
        self.publish(files, entity)
        ((text, message),) = warned(dq("validate", status=0), files)
        assert (text[1:5], f"names {entity}, and no assertion names shop.mart.sales" in message) == (entity[:4], True)

    def test_the_targets_name_on_another_platform(self, files, dq):
        self.publish(files, "shop.mart.sales", platform="postgres")
        assert "shop.mart.sales on postgres" in dq("validate", "--strict", status=2).said("warning")

    @pytest.mark.parametrize(
        "entities", [["shop.core.sales"], ["shop.mart.returns"], ["shop.mart.sale", "SHOP.MART.SALES"]]
    )
    def test_a_source_another_table_and_a_checked_target_are_no_near_miss(self, files, dq, entities):
        self.publish(files, *entities)
        dq("validate", "--strict", status=0)

    def test_a_placeholder_in_the_query(self, files, dq):
        self.publish(files, "shop.mart.sales", sql="select '${X}' as x")
        assert "sql holds ${X}" in dq("validate", "--strict", status=2).said("warning")

    @pytest.mark.parametrize(
        ("assertion", "words"),
        [
            (rows(entity="shop.mart.sale"), "publishes it unchecked"),
            (rows(entity=ORDERS), "nothing can hold it back"),
            (rows(filters="id < 0"), "filters keeps no rows of shop.mart.sales"),
        ],
    )
    def test_strict_publishes_nothing_that_went_unchecked(self, shop, files, assertion, words):
        mart = Mart(shop, files)
        mart.checked_by(assertion)
        assert words in mart.run("--strict", status=2).said("warning")
        assert shop.execute("SHOW TABLES IN SCHEMA shop.mart") == []
        assert words in mart.run().said("warning")
