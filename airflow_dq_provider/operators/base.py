"""What all operators that read a project's files share.

A DAG file is parsed every few seconds, so these modules import the layers below only when a task runs.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import (
    AirflowFailException,
    BaseOperator,
    conf,
)

from airflow_dq_provider.operators.links import DataHubLink

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from airflow_dq_provider.api.session import Access, Session
    from airflow_dq_provider.model.problems import Problem
    from airflow_dq_provider.model.project import Project
    from airflow_dq_provider.outcomes.services import Services
    from airflow_dq_provider.spec.loader import Subject
    from airflow_dq_provider.spec.settings import Options

DEFAULT_DEFERRABLE = conf.getboolean("operators", "default_deferrable", fallback=False)


def dag_folder(operator: BaseOperator) -> Path:
    return Path(dag.folder if (dag := operator.get_dag()) else ".")


def warn_of_empty_arguments(operator: BaseOperator, *, strict: bool = False) -> None:
    """Warn of each argument that a template has rendered as empty text. With ``strict``, fail the task."""
    from airflow_dq_provider.spec.flags import empty_among

    for name in empty_among({name: getattr(operator, name) for name in operator.template_fields}):
        risk = " Without an environment, the task works on the tables as the files name them." if name == "env" else ""
        message = f"{name} is empty. Check the template or the variable that should fill it in, or pass None.{risk}"
        if strict:
            raise AirflowFailException(message)
        operator.log.warning("%s", message)


class ProjectOperator(BaseOperator):
    """Internal. Each task reads the files for itself, so none needs a disk shared with another.

    :param path: A YAML file or a folder of them, relative to the DAG's folder.
    :param assertions: In place of ``path``, a list with a dict for each assertion. Its texts are templated.
    :param conn_id: A connection's id or URL, or one for each platform. By default those of ``dq.yml``, and else each
        platform's default one.
    :param platform: The platform of the assertions that do not name one.
    :param files: Files to check as tables, as in ``dq.yml``. Paths are relative to the DAG's folder.
    :param query_timeout: Cancel a statement that runs for longer than this many seconds, or this duration.
    :param snowflake_conn_id: The Snowflake connection.
    :param history_conn_id: A PostgreSQL or SQLite connection to keep history in, instead of the DMF schema.
    :param datahub_conn_id: The DataHub connection to report to.
    :param dmf_schema: ``DATABASE.SCHEMA`` for the DMFs and the history. This and the next two win over ``dq.yml``.
    :param project: The project's name.
    :param style: ``native`` or ``datahub``.
    :param env: An environment of ``dq.yml``.
    :param select: Tables, names, ids, files or ``tag:x`` to work on.
    :param exclude: What to leave out, written as in ``select``.
    :param role: A Snowflake role in place of the connection's.
    :param warehouse: A Snowflake warehouse in place of the connection's.
    :param collected: A file from ``collect``, relative to the DAG's folder. Failures then name what is downstream.
    :param strict: Fail, without a retry, on a warning about the files or an argument that is empty text.
    :param from_format: If ``path`` holds another tool's checks, their format, such as ``dbt``, ``soda`` or ``odcs``.
    :param default_schema: ``DATABASE.SCHEMA`` for the bare table names of such checks.
    :param variables: The values of Soda's variables, by name.
    :param skip_unsupported: Warn of the checks that cannot be carried over, and run the rest.
    """

    template_fields: Sequence[str] = (
        "path",
        "assertions",
        "conn_id",
        "platform",
        "files",
        "query_timeout",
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
        "default_schema",
        "variables",
    )
    ui_color = "#e3f2ed"
    _subject: Subject = "assertion"

    def __init__(
        self,
        *,
        path: str | Path | None = None,
        assertions: Sequence[Mapping[str, Any]] | None = None,
        conn_id: str | Sequence[str] | None = None,
        platform: str | None = None,
        files: Mapping[str, Any] | None = None,
        query_timeout: float | str | timedelta | None = None,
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
        strict: bool = False,
        from_format: str | None = None,
        default_schema: str | None = None,
        variables: Mapping[str, Any] | None = None,
        skip_unsupported: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.path = str(path) if isinstance(path, Path) else path
        self.assertions = assertions
        self.conn_id = conn_id
        self.platform = platform
        self.files = files
        self.query_timeout = query_timeout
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
        self.strict = strict
        self.from_format = from_format
        self.default_schema = default_schema
        self.variables = variables
        self.skip_unsupported = skip_unsupported
        self._session: Session | None = None
        self._arguments_checked = False

    def on_kill(self) -> None:
        if self._session:
            self._session.cancel()

    def _options(self) -> Options:
        from airflow_dq_provider.spec.flags import many
        from airflow_dq_provider.spec.settings import Options

        folder = dag_folder(self)
        return Options(
            *(self.dmf_schema, self.project, self.style, self.env, many(self.select), many(self.exclude)),
            collected=folder / self.collected if self.collected else None,
            platform=self.platform,
            files=self.files or {},
            query_timeout=self.query_timeout,
            folder=folder,
            strict=self.strict,
            from_format=self.from_format,
            default_schema=self.default_schema,
            variables=self.variables,
            skip_unsupported=self.skip_unsupported,
        )

    def _access(self) -> Access:
        from airflow_dq_provider.api.session import Access
        from airflow_dq_provider.spec.flags import many

        return Access(
            *(many(self.conn_id), self.snowflake_conn_id, self.role, self.warehouse, self.history_conn_id),
            datahub_conn=self.datahub_conn_id,
            task=f"{self.dag_id}.{self.task_id}",
        )

    def _load(self) -> Project:
        from airflow_dq_provider.api.session import load
        from airflow_dq_provider.model.errors import invalid

        if self.path and self.assertions is not None:
            raise invalid(None, "path and assertions are both given. Leave one out.")
        source = self.path or "" if self.assertions is None else self.assertions
        return load(source, self._options(), self._subject, self._access())

    @contextmanager
    def _opened(self, access: Access | None = None) -> Iterator[Session]:
        """Bad files fail the task for good. Anything else that is raised is Airflow's to retry."""
        from airflow_dq_provider.api.session import Session
        from airflow_dq_provider.model.errors import InvalidInputError

        if not self._arguments_checked:  # A sensor opens a session for each poll.
            warn_of_empty_arguments(self, strict=self.strict)
            self._arguments_checked = True
        try:
            with Session(self._load(), access or self._access(), dag_folder(self)) as self._session:
                yield self._session
        except InvalidInputError as error:
            raise AirflowFailException(str(error)) from None
        finally:
            self._session = None

    def _push_summary(self, context: Context, summary: dict[str, Any]) -> None:
        """Put the summary in XCom as the return value, which a task that is about to fail does not have."""
        if self.do_xcom_push:
            context["ti"].xcom_push(key="return_value", value=summary)

    def _link(self, context: Context, services: Services, dataset_urns: Iterable[str]) -> None:
        if services.datahub and (urn := next(iter(dataset_urns), None)):
            DataHubLink.persist(context, services.datahub.dataset_url(urn))

    def _log_problems(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            (self.log.error if problem.level == "error" else self.log.warning)("%s", problem)
