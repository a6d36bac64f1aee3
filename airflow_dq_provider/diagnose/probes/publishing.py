"""Probes of what ``publish`` and ``collect`` read from the catalog, and of the statements that publish."""

from __future__ import annotations

from airflow_dq_provider.adapters.snowflake.views import read_view_graph
from airflow_dq_provider.diagnose.probes.probe import asks, assumes, must_work, verdict
from airflow_dq_provider.diagnose.probes.workspace import Workspace
from airflow_dq_provider.model.tables import ColumnType, Table
from airflow_dq_provider.publish.governance import Governance, read_governance
from airflow_dq_provider.publish.snapshots import snapshot_sources
from airflow_dq_provider.publish.stages import describe
from airflow_dq_provider.publish.swap import create_or_replace
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import hash_query


@assumes(
    "A view's definition can be read, and names its tables.",
    otherwise="Freshness of a view is no_data more often, and publish and collect do not find a view's sources.",
)
def views_name_their_tables(workspace: Workspace) -> str:
    table = workspace.table()
    view = workspace.create("VIEW", f"COMMENT = 'FROM elsewhere' AS SELECT N FROM {table}")
    with must_work():
        found = read_view_graph(workspace.warehouse, [view]).reads.get(view) == {table}
    return verdict(found, "We found its table." if found else "We did not find just its table.")


@assumes(
    "A view's query reads back with its meaning.",
    otherwise="A published view always looks edited, and each run replaces it.",
)
def view_queries_read_back(workspace: Workspace) -> str:
    query, view = f"select n, 'a  b' as t -- why\nfrom {workspace.table()}", workspace.reserve("VIEW")
    workspace.run(f"CREATE OR REPLACE VIEW {view} (N, T COMMENT 'as is') COPY GRANTS COMMENT = 'as it was' AS\n{query}")
    with must_work():
        snapshot = snapshot_sources(workspace.warehouse, read_view_graph(workspace.warehouse, [view]))[view]
    same = snapshot.query_hash == hash_query(query)
    return verdict(same, "It read back as the same query." if same else "It read back as another query.")


@assumes(
    "An INSERT OVERWRITE that fails leaves the old rows.",
    otherwise="A publication that fails at its last step leaves readers with an empty table.",
)
def failed_overwrite(workspace: Workspace) -> str:
    table = workspace.table("(1), (0)")
    verdict(workspace.refusal(f"INSERT OVERWRITE INTO {table} SELECT 5 / N FROM {table}"), "Division by zero passed.")
    rows = workspace.value(f"SELECT COUNT(*) FROM {table} WHERE N IN (0, 1)")
    return verdict(rows == 2, f"{rows} of the 2 old rows were left.")


@assumes(
    "We can read a table's masking policy, row access policy and tags, and a CREATE OR REPLACE of ours keeps them.",
    otherwise="Publishing a table with other columns fails or, at worst, leaves it without its masks.",
)
def replacing_keeps_policies(workspace: Workspace) -> str:
    mask = workspace.create("MASKING POLICY", "AS (V NUMBER) RETURNS NUMBER -> 0")
    row_policy = workspace.create("ROW ACCESS POLICY", "AS (V NUMBER) RETURNS BOOLEAN -> V > 1")
    tag, name = workspace.create("TAG", ""), workspace.table(None, "N NUMBER, M NUMBER")
    changes = f"MODIFY COLUMN M SET MASKING POLICY {mask}", f"ADD ROW ACCESS POLICY {row_policy} ON (N)"
    tagging = f"SET TAG {tag} = 'a'", f"MODIFY COLUMN N SET TAG {tag} = 'b'"
    workspace.run(*(f"ALTER TABLE {name} {change}" for change in (*changes, *tagging)))
    columns = describe(workspace.warehouse, "table", name)
    table = Table(name, {column: ColumnType.parse(described.type) for column, described in columns.items()})

    def clauses(governance: Governance) -> list[str]:
        return sorted([*governance.on_object, *(one for own in governance.on_columns.values() for one in own)])

    with must_work():
        before = read_governance(workspace.warehouse, table, columns)
        verdict(len(clauses(before)) == 4 and not before.losses, f"We found {len(clauses(before))} of the 4.")
        head = create_or_replace(workspace.warehouse, table, columns, columns, before)
        workspace.run(f"{head}\nAS\nSELECT 1, 5 UNION ALL SELECT 2, 5")
        after = read_governance(workspace.warehouse, table, columns)
        rows = [(row["N"], row["M"]) for row in workspace.warehouse.query(f"SELECT N, M FROM {name}")]
    verdict(clauses(after) == clauses(before), f"The new table had {len(clauses(after))} of the 4.")
    return verdict(rows == [(2, 0)], f"The new table had all 4, and a query of it gave {rows}.")


@asks("Does CREATE TABLE LIKE copy policies?", either_way="publish writes out each policy and tag itself.")
def like_and_policies(workspace: Workspace) -> str:
    mask = workspace.create("MASKING POLICY", "AS (V NUMBER) RETURNS NUMBER -> 0")
    row_policy = workspace.create("ROW ACCESS POLICY", "AS (V NUMBER) RETURNS BOOLEAN -> V > 1")
    columns = f"(N NUMBER, M NUMBER WITH MASKING POLICY {mask}) WITH ROW ACCESS POLICY {row_policy} ON (N)"
    copy = workspace.create("TABLE", f"LIKE {workspace.create('TABLE', columns)}")
    definition = workspace.value(f"SELECT GET_DDL('TABLE', {quoting.text(str(copy))})").upper()
    kept = [kind.lower() for kind in ("MASKING POLICY", "ROW ACCESS POLICY") if kind in definition]
    return f"It copies the {' and the '.join(kept)}." if kept else "It copies neither."
