"""What differs from one deployment to another: the token's privileges, the clock, and the release's fields."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone

from airflow_dq_provider.sandbox.datahub.aspects import Proposal, Write
from airflow_dq_provider.sandbox.datahub.messages import RefusalError

EDIT_ENTITY, EDIT_ASSERTIONS = "Edit Entity", "Edit Assertions"
EDIT_OPERATIONS, EDIT_INCIDENTS = "Edit Operations", "Edit Incidents"
VIEW_OPERATIONS = "View Dataset Operations"
PRIVILEGES = frozenset({EDIT_ENTITY, EDIT_ASSERTIONS, EDIT_OPERATIONS, EDIT_INCIDENTS, VIEW_OPERATIONS})
_MAX_SECONDS_AHEAD = 300


@dataclass
class Policies:
    privileges: dict[str, frozenset[str]] = field(default_factory=dict)
    """By dataset URN. On any other dataset the token has them all."""
    denial_status: int = 403
    unknown_fields: tuple[str, ...] = ()
    """Paths within aspects, such as ``/result/severity``."""
    clock: Callable[[], datetime] = lambda: datetime.now(timezone.utc)

    def allows(self, dataset: str, *any_of: str) -> bool:
        return not self.privileges.get(dataset, PRIVILEGES).isdisjoint(any_of)

    def check(self, write: Write, datasets: Iterable[str], privilege: str) -> None:
        """Refuse a write unless the token has Edit Entity or ``privilege`` on each dataset that it is about."""
        proposal = write.proposal
        needed = EDIT_ASSERTIONS if proposal.entity_type == "assertion" else privilege
        if not all(self.allows(dataset, EDIT_ENTITY, needed) for dataset in datasets):
            raise RefusalError(self.denial_status, f"User is unauthorized to modify entity {proposal.urn}")
        if fault := self._fault_in(proposal):
            raise RefusalError(422, f"Failed to validate aspect {proposal.aspect_name} of {proposal.urn}: {fault}")

    def _fault_in(self, proposal: Proposal) -> str | None:
        latest = (self.clock().timestamp() + _MAX_SECONDS_AHEAD) * 1000
        if proposal.aspect_name == "assertionRunEvent" and proposal.aspect["timestampMillis"] > latest:
            return "/timestampMillis :: it is more than 5 minutes ahead of the server clock"
        for path in self.unknown_fields:
            *parents, name = path.split("/")[1:]
            record = proposal.aspect
            for parent in parents:
                record = record.get(parent, {})
            if name in record:
                return f"{path} :: unrecognized field found but not allowed"
        return None
