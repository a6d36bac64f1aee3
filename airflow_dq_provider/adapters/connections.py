"""Which connection serves which platform in one run, and the adapters that have been opened for them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from airflow_dq_provider.adapters import airflow_connections
from airflow_dq_provider.adapters.base import Adapter, QueryTag, Target
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.files import FileTables
from airflow_dq_provider.model.freshness import FreshnessProbe
from airflow_dq_provider.model.platforms import OPERATIONS, PLATFORMS, SNOWFLAKE

if TYPE_CHECKING:
    from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter


def adapter_class(platform: str) -> type[Adapter]:
    return cast("type[Adapter]", import_module(f"airflow_dq_provider.adapters.{platform}").ADAPTER)


@dataclass(frozen=True)
class Connections:
    """An entry's own ``conn`` wins, then the flags, then ``connections`` in ``dq.yml``, then the default."""

    conn_ids: Sequence[str] = field(default=(), repr=False)
    """Connection ids or URLs from the flags. Each serves the platform of its type."""
    snowflake_conn_id: str | None = None
    role: str | None = None
    warehouse: str | None = None
    catalog_conn_id: str | None = None
    """The DataHub to read operations from."""
    by_platform: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: FileTables = field(default_factory=FileTables)
    query_timeout: float | None = None
    tag: QueryTag = field(default_factory=QueryTag)
    outside_airflow: bool = False
    _adapters: dict[tuple[str, str | None], Adapter] = field(default_factory=dict, init=False, repr=False)

    def adapter(self, platform: str, own_conn: str | None = None) -> Adapter:
        if (platform, own_conn) not in self._adapters:
            conn = own_conn or self._conn_for(platform)
            if conn and urls.is_url(conn) and platform not in self._platforms_of(conn):
                raise invalid(None, f"'{urls.shown(conn)}' is not a connection to {PLATFORMS[platform].title}.")
            files = FileTables() if own_conn else self.files
            target = Target(
                conn,
                files,
                self.query_timeout,
                self.tag,
                role=self.role,
                warehouse=self.warehouse,
                outside_airflow=self.outside_airflow,
            )
            self._adapters.setdefault((platform, own_conn), adapter_class(platform)(target))
        return self._adapters[platform, own_conn]

    @property
    def snowflake(self) -> SnowflakeAdapter:
        """The account that holds the DMFs and the publications."""
        return cast("SnowflakeAdapter", self.adapter(SNOWFLAKE.name))

    def cancel(self) -> None:
        for adapter in list(self._adapters.values()):
            adapter.cancel()

    def close(self) -> None:
        for adapter in list(self._adapters.values()):
            adapter.close()

    def implied_platform(self) -> str | None:
        """The platform of the one connection that was given, for tables that are named without files."""
        reached = list(self._platforms_by_conn.values())
        return reached[0][0] if len(reached) == 1 and reached[0] else None

    def check_needed(self, platforms: Iterable[str]) -> None:
        """Refuse a connection that no table is on: a table of the same name would be checked somewhere else."""
        needed, taken = {*platforms, SNOWFLAKE.name}, dict[str, str]()
        for conn, reached in self._platforms_by_conn.items():
            name, kind = urls.shown(conn), self._type_of(conn)
            if not needed.intersection(reached):
                advice = f"Give them 'platform: {reached[0]}', or pass --platform." if reached else "Choose another."
                raise invalid(None, f"connection '{name}' is {kind}, and no assertion's table is there. {advice}")
            if (other := taken.setdefault(reached[0], conn)) != conn:
                advice = "Give one, and name the other as 'conn' in the assertions that need it."
                raise invalid(None, f"connections '{urls.shown(other)}' and '{name}' are both {kind}. {advice}")

    def to_json(self, platforms: Collection[str]) -> dict[str, Any]:
        """What a trigger needs in order to reach these platforms. Airflow stores it, so it holds no secret."""
        chosen = {platform: conn for platform in platforms if (conn := self._conn_for(platform))}
        _refuse_secrets(chosen.values())
        shared = {key: getattr(self, key) for key in ("role", "warehouse", "catalog_conn_id", "query_timeout")}
        files = self.files.to_json() if any(PLATFORMS[p].reads_files for p in platforms) else []
        return {**shared, "by_platform": chosen, "files": files, "tag": list(self.tag)}

    def for_probes(self, probes: Sequence[FreshnessProbe]) -> dict[str, Any]:
        """As ``to_json``, for a trigger that will be given these freshness probes."""
        _refuse_secrets(probe.conn for probe in probes)
        return self.to_json({probe.platform for probe in probes if not probe.conn and probe.source != OPERATIONS})

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Connections:
        rebuilt = {"files": FileTables.from_json(stored.get("files", ())), "tag": QueryTag(*stored.get("tag", ()))}
        return cls(**{**stored, **rebuilt})

    def _conn_for(self, platform: str) -> str | None:
        reaching = {
            conn: reached.index(platform) for conn, reached in self._platforms_by_conn.items() if platform in reached
        }
        given = min(reaching, key=reaching.__getitem__, default=None)
        default = PLATFORMS[platform].default_conn_id
        # An operator's snowflake_conn_id is never empty, so its default counts as not given.
        named = self.snowflake_conn_id if platform == SNOWFLAKE.name and self.snowflake_conn_id != default else None
        return given or named or self.by_platform.get(platform) or default

    @cached_property
    def _platforms_by_conn(self) -> dict[str, list[str]]:
        return {conn: self._platforms_of(conn) for conn in self.conn_ids}

    def _platforms_of(self, conn: str) -> list[str]:
        """Return the platforms that a connection can reach, the likeliest first. PostgreSQL's also reach Redshift."""
        kind = self._type_of(conn)
        return [p.name for p in PLATFORMS.values() if kind in (p.url_schemes if urls.is_url(conn) else p.conn_types)]

    def _type_of(self, conn: str) -> str:
        if urls.is_url(conn):
            return urls.scheme_of(conn)
        try:
            return str(airflow_connections.find(conn).conn_type or "")
        except airflow_connections.UnknownConnectionError:
            if conn.lower().endswith((".db", ".duckdb", ".ddb")):
                advice = f"For a DuckDB file, write duckdb:///{conn}."
                raise invalid(None, f"there is no connection '{conn}'. {advice}") from None
            if not self.outside_airflow:
                raise
        from airflow_dq_provider.adapters.snowflake.adapter import require_in_connections_toml

        require_in_connections_toml(conn)
        return SNOWFLAKE.conn_types[0]


def _refuse_secrets(conns: Iterable[str | None]) -> None:
    """Raise if a URL holds a secret. These connections are about to be stored with a deferred task."""
    for conn in conns:
        if conn and urls.secrets_in(conn):
            message = f"'{urls.shown(conn)}' holds a secret, and Airflow would store it with the deferred task."
            raise invalid(None, f"{message} Use an Airflow connection's id instead.")
