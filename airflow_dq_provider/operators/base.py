"""What all operators that read a project's files share.

A DAG file is parsed every few seconds, so these modules import the layers below only when a task runs.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, BaseOperator, conf

from airflow_dq_provider.operators.links import DataHubLink

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from airflow_dq_provider.hooks.connections import Connections
    from airflow_dq_provider.model.problems import Problem
    from airflow_dq_provider.model.project import Project
    from airflow_dq_provider.outcomes.services import Services
    from airflow_dq_provider.spec.loader import Subject

DEFAULT_DEFERRABLE = conf.getboolean("operators", "default_deferrable", fallback=False)


class ProjectOperator(BaseOperator):
    """Internal. Each task reads the files for itself, so none needs a disk shared with another.

    :param path: A YAML file or a folder of them, relative to the DAG's folder.
    :param snowflake_conn_id: The Snowflake connection.
    :param history_conn_id: A PostgreSQL or SQLite connection to keep history in, instead of the DMF schema.
    :param datahub_conn_id: The DataHub connection to report to.
    :param dmf_schema: ``DATABASE.SCHEMA`` for the DMFs and the history. This and the next two win over ``dq.yml``.
    :param project: The project's name.
    :param style: ``native`` or ``datahub``.
    :param env: An environment of ``dq.yml``.
    :param select: Tables, names, ids, files or ``tag:x`` to work on.
    :param exclude: The same, to leave out.
    :param role: A Snowflake role in place of the connection's.
    :param warehouse: A Snowflake warehouse in place of the connection's.
    :param collected: A file from ``collect``, relative to the DAG's folder. Failures then name what is downstream.
    """

    template_fields: Sequence[str] = (
        "path",
        "snowflake_conn_id",
        "history_conn_id",
        "datahub_conn_id",
        "dmf_schema",
        "project",
        "style",
        "env",
        "select",
        "exclude",
        "role",
        "warehouse",
        "collected",
    )
    ui_color = "#e3f2ed"
    conn_id: str | Sequence[str] | None = None
    """Only those that can read other warehouses take it."""
    _subject: Subject = "assertion"

    def __init__(
        self,
        *,
        path: str | Path,
        snowflake_conn_id: str = "snowflake_default",
        history_conn_id: str | None = None,
        datahub_conn_id: str | None = None,
        dmf_schema: str | None = None,
        project: str | None = None,
        style: str | None = None,
        env: str | None = None,
        select: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        role: str | None = None,
        warehouse: str | None = None,
        collected: str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.path = str(path) if isinstance(path, Path) else path
        self.snowflake_conn_id = snowflake_conn_id
        self.history_conn_id = history_conn_id
        self.datahub_conn_id = datahub_conn_id
        self.dmf_schema = dmf_schema
        self.project = project
        self.style = style
        self.env = env
        self.select = select
        self.exclude = exclude
        self.role = role
        self.warehouse = warehouse
        self.collected = str(collected) if isinstance(collected, Path) else collected
        self._services: Services | None = None

    def on_kill(self) -> None:
        if self._services:
            self._services.warehouse.cancel()

    def _in_dag_folder(self, path: str | Path) -> Path:
        return Path(dag.folder if (dag := self.get_dag()) else ".") / path

    def _load(self) -> Project:
        from airflow_dq_provider.model.errors import invalid
        from airflow_dq_provider.spec.loader import load_project
        from airflow_dq_provider.spec.settings import Options

        if not str(self.path or "").strip():
            raise invalid(None, "path is empty. Give a YAML file or a folder.")
        collected = self._in_dag_folder(self.collected) if self.collected else None
        patterns = many(self.select), many(self.exclude)
        options = Options(self.dmf_schema, self.project, self.style, self.env, *patterns, collected)
        return load_project(self._in_dag_folder(self.path), options, self._subject)

    def _connections(self) -> Connections:
        from airflow_dq_provider.hooks.connections import Connections

        return Connections(many(self.conn_id), self.snowflake_conn_id, self.role, self.warehouse, self.datahub_conn_id)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Project, Services]]:
        """Bad files fail the task for good. Anything else that is raised is Airflow's to retry."""
        from airflow_dq_provider.hooks import connections
        from airflow_dq_provider.model.errors import InvalidInputError
        from airflow_dq_provider.outcomes.services import Services

        try:
            project, given = self._load(), self._connections()
            given.check_needed(project)
            self._services = Services.assemble(
                project.settings,
                given.open_warehouse(),
                connections.open_history(self.history_conn_id) if self.history_conn_id else None,
                connections.open_datahub(self.datahub_conn_id) if self.datahub_conn_id else None,
                given,
            )
            yield project, self._services
        except InvalidInputError as error:
            raise AirflowFailException(str(error)) from None
        finally:
            if self._services:
                self._services.close()
                self._services = None

    def _push_summary(self, context: Context, summary: dict[str, Any]) -> None:
        """For a task that is about to fail, and so to return nothing. Its notifiers find it where they always do."""
        if self.do_xcom_push:
            context["ti"].xcom_push(key="return_value", value=summary)

    def _link(self, context: Context, services: Services, dataset_urns: Iterable[str]) -> None:
        if services.datahub and (urn := next(iter(dataset_urns), None)):
            DataHubLink.persist(context, services.datahub.page_of(urn))

    def _log_problems(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            (self.log.error if problem.level == "error" else self.log.warning)("%s", problem)


def many(patterns: str | Sequence[str] | None) -> list[str]:
    return [pattern for pattern in ([patterns] if isinstance(patterns, str) else patterns or ()) if pattern]
