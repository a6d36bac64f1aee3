"""Defaults, for_each, environments and selection."""

from decimal import Decimal

import pytest

from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.spec.loader import load_project
from airflow_dq_provider.spec.settings import Options
from tests.support.files import ORDERS_URN, metric, query, rows, volume


def load(files, **options):
    return load_project(files.folder, Options(**options))


def test_scalars_follow_yaml_1_2(files):
    files.text(
        """
        version: 1
        assertions:
          - entity: a.b.c
            name: 2024-01-01
            type: volume
            condition: {type: in, value: [010, 0o10, 0x10, 1e3, 1_000, "7", 12345678901234567890123456789012345678]}
        """
    )
    (assertion,) = load(files).assertions
    assert assertion.name == "2024-01-01"
    assert [v.number for v in assertion.condition.values] == [
        10,
        8,
        16,
        1000,
        1000,
        7,
        Decimal(12345678901234567890123456789012345678),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_any_unicode_encoding(files, encoding):
    path = files.write(volume(name="Ærø 東京"))
    path.write_bytes(path.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding))
    assert [assertion.name for assertion in load(files).assertions] == ["Ærø 東京"]


def test_an_entry_wins_over_its_files_defaults_and_those_over_the_projects(files):
    files.settings(defaults={"owner": "project", "severity": "warn", "filters": "a", "lookback_interval": "1h"})
    files.text(
        """
        version: 1
        defaults: {entity: a.b.c, owner: file, condition: {type: greater_than, value: 0}}
        assertions:
          - {type: volume}
          - {type: volume, name: own, owner: entry, filters: null}
          - {type: sql, statement: SELECT 1}
          - {type: freshness, last_modified_field: a, cron: 0 8 * * *}
        """
    )
    assert [(a.owner, a.severity, bool(a.filter)) for a in load(files).assertions] == [
        ("file", "warn", True),
        ("entry", "warn", False),
        ("file", "warn", False),
        ("file", "warn", True),
    ]


def test_the_default_tables_meta_does_not_redirect_another(files):
    files.settings(defaults={"entity": ORDERS_URN, "meta": {"entity_qualified_name": "real.name.here"}})
    files.text(
        "version: 1\nassertions: [{type: sql, statement: SELECT 1, condition: {type: is_true}, meta: {mine: 1}}]",
        "a.yml",
    )
    files.write(volume(entity="shop.core.customers"))
    assert [str(assertion.entity.table) for assertion in load(files).assertions] == [
        "real.name.here",
        "shop.core.customers",
    ]


def test_a_zone_for_values_does_not_move_an_inherited_schedule(files):
    nightly = {"type": "cron", "cron": "0 5 * * *"}
    files.settings(defaults={"schedule": nightly})
    files.write(volume(timezone="Asia/Tokyo"), volume(entity="a.b.c", schedule=nightly, timezone="Asia/Tokyo"))
    assert [assertion.schedule.timezone for assertion in load(files).assertions] == ["UTC", "Asia/Tokyo"]


def test_for_each_gives_the_ids_that_writing_out_would(files):
    tables, fields = ["a.b.c", "a.b.d"], ["x", ["x", "y"]]
    files.write(*(metric("duplicate_count", field, entity=table) for table in tables for field in fields))
    written_out = [assertion.id for assertion in load(files).assertions]
    files.write(metric("duplicate_count", None, entity=None, for_each={"entity": tables, "field": fields}))
    assert [assertion.id for assertion in load(files).assertions] == written_out


class TestEnvironments:
    def test_a_rename_reaches_every_name_before_ids_are_computed(self, files):
        files.settings(
            dmf_schema="shop.dq", environments={"dev": {"rename": {"shop": "shop_dev"}, "datahub": {"env": "DEV"}}}
        )
        statement = (
            "SELECT shop.util.f(shop.core.orders.id) FROM shop.core.orders, Shop.x.y WHERE note = 'shop.core.orders'"
        )
        known = {"type": "references", "entity": "shop.core.customers", "field": "id"}
        files.write(
            query(statement), rows(condition=known, entity=ORDERS_URN, filters="id IN (SELECT 1 FROM shop.a.b)")
        )
        project = load(files, env="dev")
        first, second = project.assertions
        assert str(project.settings.dmf_schema) == "SHOP_DEV.DQ"
        assert (
            first.statement.text
            == "SELECT SHOP_DEV.UTIL.f(SHOP_DEV.CORE.ORDERS.ID) FROM SHOP_DEV.CORE.ORDERS, SHOP_DEV.X.Y "
            "WHERE note = 'shop.core.orders'"
        )
        assert (second.filter.text, str(second.condition.reference[0])) == (
            "id IN (SELECT 1 FROM SHOP_DEV.A.B)",
            "shop_dev.core.customers",
        )
        assert second.entity.urn == ORDERS_URN.replace("shop.", "shop_dev.")
        files.settings(datahub={"env": "DEV"})
        files.write(query(statement, entity="shop_dev.core.orders"))
        assert load(files).assertions[0].id == first.id

    @pytest.mark.parametrize(
        ("rename", "table", "statement"),
        [
            ({"core": "mine"}, "shop.mine.orders", "SELECT 1 FROM SHOP.MINE.A, other.b, c"),
            ({"shop.core": "mine"}, "shop.mine.orders", "SELECT 1 FROM SHOP.MINE.A, other.b, c"),
            ({"shop.core": "dev.mine"}, "dev.mine.orders", "SELECT 1 FROM DEV.MINE.A, SHOP.OTHER.B, c"),
        ],
    )
    def test_a_schema_can_be_renamed(self, files, rename, table, statement):
        files.settings(environments={"dev": {"rename": rename}})
        files.write(query("SELECT 1 FROM core.a, other.b, c"))
        (assertion,) = load(files, env="dev").assertions
        assert (str(assertion.entity.table), assertion.statement.text) == (table, statement)

    def test_a_flag_wins_and_a_wrong_name_is_caught(self, files):
        files.settings(environments={"dev": {"dmf_schema": "a.b", "style": "datahub"}})
        files.write(volume())
        settings = load(files, env="dev", dmf_schema="c.d").settings
        assert (str(settings.dmf_schema), settings.style) == ("C.D", "datahub")
        with pytest.raises(InvalidInputError, match="Did you mean 'dev'"):
            load(files, env="dve")


@pytest.mark.parametrize(
    ("select", "exclude", "names"),
    [
        (["orders"], [], "a b, c"),
        (["CORE.*"], ["tag:slow"], "a d"),
        (["b, c"], [], "b, c"),
        (["shop.core.orders,tag:money"], [], "a"),
        (["tag:money"], [], "a d"),
        (["more/other.yml", "mine"], [], "a d"),
        ([ORDERS_URN], ["a"], "b, c"),
        (["urn:*customers*"], [], "d"),
    ],
)
def test_selection(files, select, exclude, names):
    files.write(volume(name="a", id="mine", tags=["money"]), volume(name="b, c", tags="slow"))
    files.write(volume(name="d", entity="shop.core.customers", tags=["money"]), name="more/other.yml")
    assert " ".join(assertion.name for assertion in load(files, select=select, exclude=exclude).assertions) == names


def test_a_wildcard_does_not_hit_a_hashed_id(files):
    files.write(volume(name="hidden"))
    (hidden,) = load(files).assertions
    named, pattern = f"{hidden.id[:12]} lines", f"{hidden.id[:12]}*"
    files.write(volume(name="hidden"), volume(name=named))
    project = load(files, select=[pattern])
    assert ([assertion.name for assertion in project.assertions], project.warnings) == ([named], ())
    assert [assertion.name for assertion in load(files, exclude=[pattern]).assertions] == ["hidden"]
    assert [assertion.name for assertion in load(files, select=[hidden.id]).assertions] == ["hidden"]


def test_a_wildcard_matches_anywhere_in_a_urn(files):
    files.write(volume(name="here"), volume(name="there", platform="postgres"))
    assert [assertion.name for assertion in load(files, select=["*snowflake*"]).assertions] == ["here"]
    assert [assertion.name for assertion in load(files, exclude=["*snowflake*"]).assertions] == ["there"]


@pytest.mark.parametrize("pattern", ["late_*", "tag:daily,late_*"])
def test_a_wildcard_that_fits_a_written_id_says_that_it_leaves_it_out(files, pattern):
    files.write(
        *(volume(tags=["daily"], **keys) for keys in ({"name": "late_rows"}, {"id": "late_a"}, {"id": "late_b"}))
    )
    project = load(files, select=[pattern])
    assert [assertion.name for assertion in project.assertions] == ["late_rows"]
    (problem,) = project.warnings
    assert f"select '{pattern}' leaves out the id late_a and 1 more" in problem.message
    assert load(files, select=[pattern, "late_a"], exclude=["late_b"]).warnings == ()


@pytest.mark.parametrize("options", [{"select": ["orders", "ordres"]}, {"exclude": ["nothing"]}, {"exclude": ["*"]}])
def test_matching_nothing_is_an_error(files, options):
    files.write(volume())
    with pytest.raises(InvalidInputError, match="no assertion"):
        load(files, **options)


def test_hidden_folders_and_links_to_the_same_folder_are_read_once(files):
    files.write(volume())
    files.write(volume(), name="..data/checks.yml")
    (files.folder / "loop").symlink_to(files.folder)
    assert len(load(files).assertions) == 1
