"""init, and suggest on files and URLs. Neither needs an account."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
import yaml

from tests.support.command import invoke

ORDERS = "order_id,customer_id,amount\n" + "".join(f"{n},{n % 5},{n * 1.5}\n" for n in range(1, 41))
CUSTOMERS = "id,name\n" + "".join(f"{n},name {n}\n" for n in range(5))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    folder = tmp_path / "My Shop"
    folder.mkdir()
    monkeypatch.chdir(folder)
    write("orders.csv", ORDERS)
    return folder


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def init(*arguments, status=0):
    ran = invoke("init", *arguments, "--format", "json")
    assert ran.status == status, ran.out + ran.err
    return ran


def passing(command):
    ran = invoke(*shlex.split(command)[1:], "--format", "json")
    assert ran.status == 0, ran.out
    return set(ran.results)


def settings(folder="."):
    return yaml.safe_load(Path(folder, "dq.yml").read_text())


def test_init_and_then_check_pass_without_importing_airflow():
    script = (
        "import sys; from airflow_dq_provider.cli.main import run\n"
        "print(run(['init', 'orders.csv']), run(['check', '.']), 'airflow' in sys.modules)"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "then run:\n  airflow-dq check .\n" in out
    assert out.splitlines()[-1] == "0 0 False"
    assert settings() == {"project": "my_shop", "history": ".dq/history.db", "files": {"orders": "orders.csv"}}
    write("orders.csv", ORDERS + "1,1,1.5\n")
    assert invoke("check", ".").status == 1


def test_files_get_valid_names_and_paths_from_the_new_folder():
    for name in ("old/orders.csv", "2024 Sales [v1].csv", "events/1/0.csv", "events/2/0.csv"):
        write(name, ORDERS)
    write("x.csv", CUSTOMERS)
    names = "orders.csv", "old/orders.csv", "2024 Sales [v1].csv", "events/*/*.csv"
    ran = init(*names, "--file", "customers=x.csv", "--folder", "quality/sales")
    assert settings("quality/sales")["files"] == {
        "customers": "../../x.csv",
        "orders": "../../orders.csv",
        "orders_2": "../../old/orders.csv",
        "data_2024_sales_v1": "../../2024 Sales [[]v1].csv",
        "events": "../../events/*/*.csv",
    }
    assert (ran.json["next"], len(ran.json["files"])) == ("airflow-dq check quality/sales", 6)
    assert "customer_id is in customers" in passing(ran.json["next"])


@pytest.mark.parametrize("folder", [".", "quality/sales"])
def test_hive_partitions_are_checked_as_columns(folder):
    for day in (1, 2):
        write(f"events/day={day}/0.csv", ORDERS)
    ran = init("events/day=*/*.csv", "--folder", folder)
    assert list(settings(folder)["files"]) == ["events"]
    assert "day is never null" in passing(ran.json["next"])


def test_beside_other_yaml_files_the_next_command_reads_only_the_checks():
    write("deploy/compose.yaml", "services: {}")
    ran = init("orders.csv")
    assert ran.json["next"] == "airflow-dq check checks"
    assert "deploy/compose.yaml" in ran.said("warning")
    assert "order_id is unique" in passing(ran.json["next"])


@pytest.mark.parametrize(
    ("existing", "arguments", "words"),
    [
        ("dq.yaml", ["orders.csv"], "a project here already"),
        ("dq.yml", ["orders.csv", "--folder", "inner"], "a project here already"),
        ("checks/orders.yml", ["orders.csv"], "checks/orders.yml exists"),
        ("checks", ["orders.csv"], "checks is a file"),
        ("book.xlsx", ["book.xlsx"], "does not show its format"),
        ("landing/a.csv", ["landing"], "landing is a folder"),
        ("other.csv", ["orders.csv", "landing/*.csv", "--folder", "new"], "landing cannot be read"),
        ("other.csv", ["ordres.csv"], "there is no file ordres.csv here. Did you mean 'orders.csv'?"),
        ("other.csv", ["https://127.0.0.1/a.csv?token=hush"], "holds a secret"),
        ("other.csv", [], "nothing is named"),
    ],
)
def test_a_refusal_changes_nothing(existing, arguments, words):
    write(existing, "project: mine")
    before = everything()
    ran = init(*arguments, status=2)
    assert (words in ran.said(), ran.json["files"], everything()) == (True, [], before), ran.said()


def test_a_file_that_cannot_be_written_takes_the_others_with_it():
    Path("checks/orders.yml").mkdir(parents=True)
    before = everything()
    assert "Nothing was written" in init("orders.csv", status=3).said()
    assert everything() == before


def test_a_database_file_is_named_from_the_new_folder():
    with duckdb.connect("shop.duckdb") as database:
        database.execute("CREATE SCHEMA core; CREATE TABLE core.orders AS FROM 'orders.csv'")
    ran = init("shop.core", "--conn", "duckdb:///shop.duckdb", "--folder", "dq")
    assert (settings("dq")["platform"], settings("dq")["connections"]) == (
        "duckdb",
        {"duckdb": "duckdb:///../shop.duckdb"},
    )
    assert "order_id is unique" in passing(ran.json["next"])


@pytest.mark.parametrize("url", ["postgresql://dq:hush%21@{}", "postgresql://dq@{}?password=hush"])
def test_a_schema_and_a_file_together_and_the_password_is_left_out(postgres, url):
    import psycopg

    server = f"127.0.0.1:{postgres['port']}/postgres"
    with psycopg.connect(f"postgresql://dq@{server}", autocommit=True) as session:
        session.execute("CREATE SCHEMA IF NOT EXISTS started; CREATE TABLE IF NOT EXISTS started.a AS SELECT 1 AS n")
    ran = init("postgres.started", "orders.csv", "--conn", url.format(server))
    assert settings()["connections"] == {"postgres": f"postgresql://dq@{server}"}
    assert not any(b"hush" in text for text in (*everything().values(), (ran.out + ran.err).encode()) if text)
    assert "password was left out" in ran.said("warning")
    assert passing(ran.json["next"]) >= {"n is never null", "order_id is unique"}


def test_a_snowflake_table(shop):
    ran = init("shop.core.orders")
    assert settings()["connections"] == {"snowflake": "snowflake_default"}
    assert "row count" in passing(ran.json["next"])


def test_suggest_on_a_path_says_how_to_check_it():
    assert invoke("suggest", "orders.csv", "-o", "first.yml").status == 0
    assert "--file orders=orders.csv" in Path("first.yml").read_text().replace("\n# ", " ")
    assert invoke("validate", "first.yml").status == 0
    assert "order_id is unique" in passing("airflow-dq check first.yml --file orders=orders.csv")


def test_suggest_calls_a_file_what_dq_yml_calls_it_and_reads_it_with_its_options():
    write("dq.yml", "files: {shop.raw.sales: {path: orders.csv, delimiter: ','}}")
    by_path, by_name = invoke("suggest", "./orders.csv"), invoke("suggest", "shop.raw.sales")
    assert "entity: shop.raw.sales" in by_path.out
    assert by_path.out == by_name.out


def test_a_file_that_needs_an_option_gets_steps_that_work():
    write("titled.csv", "Orders\n" + ORDERS)
    entry, command = re.search("Write (.*) there, and then run: (.*)", init("titled.csv", status=2).said()).groups()
    write("dq.yml", entry.replace("OPTION: VALUE", "skip: 1"))
    assert invoke(*shlex.split(command)[1:]).status == 0
    assert "order_id is unique" in passing("airflow-dq check .")
    assert "options go in" not in invoke("suggest", "gone/*.csv").err
