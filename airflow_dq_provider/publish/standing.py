"""What is at each target now, whether we put it there, and whether it may be overwritten."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.publish.marks import Mark, marks_of
from airflow_dq_provider.publish.records import Edition, editions, layout
from airflow_dq_provider.sql.definitions import gist


@dataclass(frozen=True)
class Standing:
    publication: Publication
    table: Table | None
    mark: Mark | None
    edition: Edition | None = None
    """The last that we published, even if it has since been dropped or replaced."""
    interrupted: bool = False
    """A later attempt reached its last step, and did not say how that went."""
    unrecorded: Edition | None = None
    """That attempt's, if the target looks as it would have left it."""

    @property
    def name(self) -> ObjectName:
        return self.table.name if self.table else self.publication.target

    @property
    def ours(self) -> bool:
        """An object that was made anew under the same name is another."""
        published = self.edition and self.edition.target
        return bool(published and self.mark and published.stamp.created == self.mark.stamp.created)

    @property
    def redefined(self) -> bool:
        if not self.edition or not self.edition.target:
            return False
        same_kind = self.edition.target.stamp.is_view == (self.publication.kind == "view")
        return not same_kind or gist(self.edition.sql) != gist(self.publication.sql)

    def holds(self, edition: Edition) -> bool:
        """Whether the target has that edition's columns, and its query or its number of rows."""
        if not self.table or not self.mark or layout(self.table.columns) != edition.columns:
            return False
        return self.mark.query == gist(edition.sql) if self.mark.stamp.is_view else self.mark.stamp.rows == edition.rows

    def objections(self, *, republish: bool, adopt: bool) -> Iterator[Problem]:
        publication, table = self.publication, self.table
        if table and table.kind.value != publication.kind:
            yield Problem(
                publication.location,
                f"{table.name} is of the kind {table.kind.value}, and Snowflake cannot put a {publication.kind} in "
                "its place in one step. Drop it first, or choose another target.",
            )
        elif table and not self.ours and not adopt:
            how = (
                "was replaced after we published it" if self.edition else "exists, and this project never published it"
            )
            advice = "To take it over and overwrite it, pass --adopt (adopt=True in Airflow)."
            yield Problem(publication.location, f"{table.name} {how}. {advice}")
        if self.redefined and not republish:
            yield Problem(
                publication.location,
                f"the definition of {publication.name} has changed since it was published. "
                "To publish the new one, pass --republish (republish=True in Airflow).",
            )


def look(publications: Sequence[Publication], warehouse: SnowflakeAdapter) -> list[Standing]:
    """By Snowflake alone, without what history says."""
    refs = [publication.entity.table for publication in publications]
    catalog = SnowflakeCatalog(warehouse, refs)
    marks = marks_of(warehouse, catalog.tables.values())
    return [
        Standing(p, catalog.table(ref), marks.get(catalog.name(ref))) for p, ref in zip(publications, refs, strict=True)
    ]


def survey(publications: Sequence[Publication], services: Services) -> list[Standing]:
    history, targets = services.require_history(), [publication.target for publication in publications]
    found = look(publications, services.snowflake)
    published, intents = editions(history, "publication", targets), editions(history, "intent", targets)
    return [
        _with_intent(replace(standing, edition=published.get(str(target))), intents.get(str(target)))
        for standing, target in zip(found, targets, strict=True)
    ]


def _with_intent(standing: Standing, intent: Edition | None) -> Standing:
    """A run that was killed just after it made the target left only its intent, and the next must know its work."""
    edition, mark = standing.edition, standing.mark
    if not intent or (edition and edition.built >= intent.built):
        return standing
    if mark and not standing.ours and mark.stamp.created >= intent.built and standing.holds(intent):
        edition = replace(intent, target=mark)
    shown = mark and mark.stamp.altered >= intent.built and standing.holds(intent)
    return replace(standing, edition=edition, interrupted=True, unrecorded=intent if shown else None)
