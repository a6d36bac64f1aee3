"""The account's addresses, links to its objects in Snowsight, and its Streamlit apps."""

from __future__ import annotations

from urllib.parse import quote

from airflow_dq_provider.collect.objects import Inventory, Json, common_facts, name_in
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.collect.request import Patterns
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.sql import quoting

_FACTS = {
    "organization": "CURRENT_ORGANIZATION_NAME",
    "name": "CURRENT_ACCOUNT_NAME",
    "locator": "CURRENT_ACCOUNT",
    "region": "CURRENT_REGION",
    "role": "CURRENT_ROLE",
}


def read_account(reader: Reader) -> Json:
    selected = ", ".join(f'{function}() AS "{member.upper()}"' for member, function in _FACTS.items())
    rows = reader.rows("address", "the account", f"SELECT {selected}") or [{}]
    account = {member: rows[0].get(member.upper()) for member in _FACTS}
    if not account["organization"] or not account["name"]:
        return account | {"url": None, "snowsight": None}
    organization, name = (str(account[member]).lower() for member in ("organization", "name"))
    domain = "cn" if "_CN_" in str(account["region"]).upper() else "com"
    return account | {
        "url": f"https://{organization}-{name.replace('_', '-')}.snowflakecomputing.{domain}",
        "snowsight": f"https://app.snowflake.{domain}/{organization}/{name}",
    }


def _link(account: Json, *path: str) -> str | None:
    return account["snowsight"] and "/".join([account["snowsight"], "#", *(quote(part, safe="") for part in path)])


def add_links(account: Json, inventory: Inventory) -> None:
    def link(database: str, schema: str | None = None, *rest: str) -> str | None:
        return _link(account, "data", "databases", database, *(("schemas", schema, *rest) if schema else ()))

    for database, facts in inventory.databases.items():
        facts["url"] = link(database)
    for schema, facts in inventory.schemas.items():
        facts["url"] = link(*schema)
    for name, table in inventory.tables.items():
        page = "view" if table.is_view else "dynamic-table" if table.dynamic else "table"
        table.facts["url"] = link(name.database, name.schema, page, name.name)
    for routine in inventory.routines:
        page = "procedure" if routine.kind == "procedure" else "user-function"
        routine.facts["url"] = link(*routine.name[:2], page, f"{routine.name.name}({', '.join(routine.types)})")


def read_streamlits(reader: Reader, inventory: Inventory, account: Json, patterns: Patterns) -> list[Json]:
    rows = {
        name_in(row, "DATABASE_NAME", "SCHEMA_NAME", "NAME"): row
        for database, schemas in inventory.schemas_by_database().items()
        for row in reader.show("streamlit", "STREAMLITS", database, schemas)
    }
    return [
        {
            "name": str(name),
            "title": row.get("TITLE") or None,
            **common_facts(row, "OWNER"),
            "warehouse": row.get("QUERY_WAREHOUSE") or None,
            "url": _link(account, "streamlit-apps", quoting.qualified(*name)),
        }
        for name, row in sorted(rows.items())
        if SchemaName(*name[:2]) in inventory.schemas and patterns.keep(name)
    ]
