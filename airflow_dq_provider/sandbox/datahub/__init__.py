"""A local stand-in for DataHub's metadata service (GMS), strict enough that a payload it accepts means something.

It follows DataHub 1.7's source and documentation, and has not been compared with a running server. Where those leave
the answer open, or releases differ, it gives the answer that is hardest on a client. These are all such choices:

- ``/config`` and ``/health`` answer 200 whatever the token, so they cannot be used to test one.
- The body of a 401, 502, 503 or 504 is not JSON.
- A body over 16,000,000 bytes gets a plain 400, not a 413 that a client could react to.
- A POST needs ``Content-Type: application/json``, ``async`` must be a string, and ``aspect.value`` must be ASCII.
- The answer to a write says nothing useful: a fixed string from Rest.li, and only the URNs from OpenAPI.
- No value is coerced: ``"5"`` and ``5.0`` are not integers, and a number too large for its field is refused.
- Parentheses and commas in any part of a URN must be percent-encoded, and an entity's URN may take 512 bytes once
  encoded. A URN inside an aspect must be of the type that the field is meant for.
- A Rest.li batch skips a proposal whose own URN is invalid, and answers 200. Alone, such a proposal gets a 400.
- A result that is dated over 5 minutes ahead gets a 422.
- An assertion needs the member that its ``type`` names, at each level. An incident needs an entity, and a priority from
  0 to 3. A schema's field paths must be distinct and not empty.
- Leaving out ``partitionSpec``, or reordering its keys, makes a different timeseries event.
- A timeseries filter on a field that is not indexed matches nothing, and one read returns at most 10,000 events.
- Rewriting ``assertionInfo`` does not undo a soft delete.
- Reading a whole entity that was never written, by Rest.li or GraphQL, gives an empty one rather than an error or null.
- ``raiseIncident`` takes no ``id``, so a retry makes a duplicate. ``updateIncidentStatus`` needs a ``state``, and
  refuses a variable of the older type ``UpdateIncidentStatusInput``.
- A GraphQL mutation whose aspect fails validation reports 400 ``BAD_REQUEST``.

It is kinder than a server in two ways. Every write can be read at once, where listings and timeseries lag by seconds
and an asynchronous write is only queued. And its one token has every privilege, until ``restrict`` takes some away.
"""

from airflow_dq_provider.sandbox.datahub.aspects import Proposal
from airflow_dq_provider.sandbox.datahub.server import DataHubServer

__all__ = ["DataHubServer", "Proposal"]
