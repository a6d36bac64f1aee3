"""What CONTRIBUTING.md promises: a new metric, platform or importer is named in one table, and nowhere else."""

import ast
import pkgutil
import subprocess
import sys
from pathlib import Path

from datahub.metadata.schema_classes import FieldMetricTypeClass

import airflow_dq_provider
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from airflow_dq_provider.spec import importers
from airflow_dq_provider.spec.importers.registry import IMPORTERS

PACKAGE = Path(airflow_dq_provider.__file__).parent
IMPORTER = """
from airflow_dq_provider.spec.importers.base import Check, yaml_documents

def read(path, context):
    for document in yaml_documents(path):
        _, table = document.value["filled"]
        yield Check(table.location, {"name": "filled", "entity": context.entity(table.value), "use": "not_empty_table"})
"""
WITH_ONE_MORE_ROW = """
import sys
from airflow_dq_provider.spec import importers
from airflow_dq_provider.spec.importers.registry import IMPORTERS, Importer

importers.__path__.append(".")
IMPORTERS["trial"] = Importer(lambda top: "filled" in top, "this is a trial file.")

from airflow_dq_provider.cli.main import run

run(["validate", "--help"])
run(["convert", "trial.yml"])
run(["validate", "trial.yml"])
print("Loaded so far:", [name for name in IMPORTERS if f"{importers.__name__}.{name}" in sys.modules])
run(["convert", "trial.yml", "--from", "trial", "--default-schema", "shop.core"])
"""
# What these say is about another tool's ways or about a platform's functions, and a new platform can do without it.
MAY_NAME_PLATFORMS = {
    "history/databases.py",
    "model/platforms.py",
    "spec/importers/dbt/expectations.py",
    "spec/importers/dbt/macros.py",
    "spec/importers/odcs/servers.py",
    "sql/inputs.py",
}


def test_an_importer_needs_only_its_package_and_its_row(tmp_path):
    assert {one.name for one in pkgutil.iter_modules(importers.__path__) if one.ispkg} == set(IMPORTERS)
    (tmp_path / "trial.py").write_text(IMPORTER)
    (tmp_path / "trial.yml").write_text("filled: orders\n")
    done = subprocess.run(
        [sys.executable, "-c", WITH_ONE_MORE_ROW], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    said = done.stdout + done.stderr
    assert f"--from {'|'.join(IMPORTERS)}|trial" in said
    assert "or --from trial." in said
    assert "this is a trial file. Pass --from trial, or list it under 'include'" in said
    assert "Loaded so far: []" in said
    assert "entity: shop.core.orders" in said


def test_a_platform_is_named_only_by_its_row_and_its_adapter():
    others = PLATFORMS.keys() - {SNOWFLAKE.name}
    files = {path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py")}
    shared = (file for file in files if file.parts[0] != "sandbox" and not _is_of_an_adapter(file))
    assert {file.as_posix() for file in shared if _holds_any(PACKAGE / file, others)} == MAY_NAME_PLATFORMS


def _is_of_an_adapter(file):
    return file.parts[0] == "adapters" and file.parts[1].removesuffix(".py") in PLATFORMS


def _holds_any(path, texts):
    source = path.read_text(encoding="utf-8")
    nodes = ast.walk(ast.parse(source)) if any(f'"{text}"' in source for text in texts) else ()
    return any(isinstance(node, ast.Constant) and node.value in texts for node in nodes)


def test_a_metric_is_sent_as_datahubs_own_only_if_datahub_has_it():
    known = {name for name in METRICS if hasattr(FieldMetricTypeClass, name.upper())}
    assert {name for name, metric in METRICS.items() if metric.in_datahub} == known
