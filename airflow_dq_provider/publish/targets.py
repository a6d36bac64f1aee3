"""What is at each publication's target now, whether we put it there, and whether it may be overwritten."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.adapters.snowflake.metadata import DataChange
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.publish.records import Version, hash_columns, latest_versions
from airflow_dq_provider.publish.snapshots import ObjectSnapshot, snapshot_targets
from airflow_dq_provider.sql.definitions import hash_query


@dataclass(frozen=True)
class TargetState:
    publication: Publication
    table: Table | None
    snapshot: ObjectSnapshot | None
    version: Version | None = None
    """The last that we published, even if it has since been dropped or replaced."""
    interrupted: str | None = None
    """The id of a later attempt that recorded its intent to swap in new data, and never recorded how that went."""
    unrecorded: Version | None = None
    """The interrupted attempt's version, if the target looks as though its swap succeeded."""

    @property
    def name(self) -> ObjectName:
        return self.table.name if self.table else self.publication.target

    @property
    def ours(self) -> bool:
        """Whether the object is the very one that we published, and not one created since under the same name."""
        published = self.version and self.version.target
        return bool(published and self.snapshot and published.metadata.created == self.snapshot.metadata.created)

    @property
    def redefined(self) -> bool:
        """Whether the files now give another query or kind than was published."""
        if not self.version or not self.version.target:
            return False
        same_kind = self.version.target.metadata.is_view == (self.publication.kind == "view")
        return not same_kind or hash_query(self.version.sql) != hash_query(self.publication.sql)

    def matches(self, version: Version) -> bool:
        """Whether the target has that version's columns, and its query (a view) or its number of rows (a table)."""
        if not self.table or not self.snapshot or hash_columns(self.table.columns) != version.columns:
            return False
        metadata = self.snapshot.metadata
        return (
            self.snapshot.query_hash == hash_query(version.sql) if metadata.is_view else metadata.rows == version.rows
        )

    def overwrite_problems(self, *, republish: bool, adopt: bool) -> Iterator[Problem]:
        """Yield the reasons why the target must not be overwritten with these flags."""
        publication, table = self.publication, self.table
        if table and table.kind.value != publication.kind:
            yield Problem(
                publication.location,
                f"Snowflake cannot replace the {table.kind.value} {table.name} with a {publication.kind} in one step. "
                "Drop it first, or choose another target.",
            )
        elif table and not self.ours and not adopt:
            how = (
                "was replaced after we published it" if self.version else "exists, and this project never published it"
            )
            advice = "To take it over and overwrite it, pass --adopt (adopt=True in Airflow)."
            yield Problem(publication.location, f"{table.name} {how}. {advice}")
        if self.redefined and not republish:
            yield Problem(
                publication.location,
                f"the definition of {publication.name} has changed since it was published. "
                "To publish the new one, pass --republish (republish=True in Airflow).",
            )


def describe_targets(publications: Sequence[Publication], warehouse: SnowflakeAdapter) -> list[TargetState]:
    """Return what Snowflake has at each target, without reading history."""
    refs = [publication.entity.table for publication in publications]
    catalog = SnowflakeCatalog(warehouse, refs)
    snapshots = snapshot_targets(warehouse, catalog.tables.values())
    return [
        TargetState(publication, catalog.table(ref), snapshots.get(catalog.name(ref)))
        for publication, ref in zip(publications, refs, strict=True)
    ]


def read_targets(publications: Sequence[Publication], services: Services) -> list[TargetState]:
    """Return what Snowflake has at each target, together with what history says that we published there."""
    history, names = services.require_history(), [publication.target for publication in publications]
    targets = describe_targets(publications, services.snowflake)
    published, intents = latest_versions(history, "publication", names), latest_versions(history, "intent", names)
    return [
        _with_intent(replace(target, version=published.get(str(name))), intents.get(str(name)))
        for target, name in zip(targets, names, strict=True)
    ]


def _with_intent(target: TargetState, intent: Version | None) -> TargetState:
    """Recognise the work of a run that was killed just after its swap, and so left only its intent in history."""
    version, snapshot = target.version, target.snapshot
    if not intent or (version and version.built >= intent.built):
        return target
    if not snapshot or not target.matches(intent):
        return replace(target, interrupted=intent.attempt)
    if not target.ours and snapshot.metadata.created >= intent.built:
        version = replace(intent, target=snapshot)
    # The token is only roughly a time, so it is left out. A swap may be DDL, so UNKNOWN counts as a change.
    swapped = replace(snapshot.metadata, token=None).change_since(intent.built - 1) is not DataChange.UNCHANGED
    return replace(target, version=version, interrupted=intent.attempt, unrecorded=intent if swapped else None)
