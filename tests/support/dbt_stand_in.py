"""Does on the sandbox what `dbt run` and `dbt compile` do for dags/dbt_shop, without the cost of dbt-snowflake."""

import json
import os
import re
import sys
from pathlib import Path

import snowflake.connector
import yaml

from tests.support.dbt import Manifest


def parsed():
    properties = yaml.safe_load(Path("models/schema.yml").read_text(encoding="utf-8"))
    manifest = Manifest("snowflake", "shop.core")
    sources = {table["name"]: manifest.source(table["name"]) for table in properties["sources"][0]["tables"]}
    models = []
    for model in properties["models"]:
        models.append(manifest.model(model["name"], config={"contract": {"enforced": False}}))
        for column, test in [(one["name"], test) for one in model["columns"] for test in one["data_tests"]]:
            name, given = next(iter(test.items())) if isinstance(test, dict) else (test, {})
            others = [source for table, source in sources.items() if f"'{table}'" in str(given)]
            manifest.test(name, models[-1], column, given.get("arguments"), others=others)
    manifest.write(".")
    return models


def build(model, session):
    query = Path("models", f"{model['name']}.sql").read_text(encoding="utf-8")
    query = re.sub(r"\{\{ source\('shop', '(\w+)'\) \}\}", r"shop.core.\1", query)
    try:
        session.cursor().execute(f"create or replace transient table {model['relation_name']} as ({query})")
    except snowflake.connector.ProgrammingError:
        return {"unique_id": model["unique_id"], "status": "error"}
    return {"unique_id": model["unique_id"], "status": "success"}


def main(arguments):
    models, results = parsed(), []
    if "run" in arguments:
        conn = json.loads(os.environ["AIRFLOW_CONN_SNOWFLAKE_DEFAULT"])
        with snowflake.connector.connect(user=conn["login"], password=conn["password"], **conn["extra"]) as session:
            results = [build(model, session) for model in models if arguments[-1] in ("dbt_shop", model["name"])]
    Path("target/run_results.json").write_text(json.dumps({"results": results}), encoding="utf-8")
    return any(result["status"] == "error" for result in results)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
