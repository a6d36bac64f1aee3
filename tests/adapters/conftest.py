import json
from contextlib import contextmanager

import pytest

from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.spec.settings import Options
from tests.support.command import Command
from tests.support.engines import all_engines
from tests.support.files import Files


def pytest_generate_tests(metafunc):
    """``engine`` is every engine in turn. A module may set ``REAL_ENGINES_ONLY``, or name some in ``NOT_ON``."""
    if "engine" in metafunc.fixturenames:
        real_only = getattr(metafunc.module, "REAL_ENGINES_ONLY", False)
        wanted = (one for one in all_engines() if one.name not in getattr(metafunc.module, "NOT_ON", ()))
        kinds = [pytest.param(one, id=one.name, marks=one.marks) for one in wanted if one.is_real or not real_only]
        metafunc.parametrize("engine", kinds, indirect=True, scope="module")


@pytest.fixture(scope="module")
def engine(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("engine"), request) as started:
        yield started


class Project:
    """Some tables in an engine, and a folder of assertions on them."""

    def __init__(self, engine, tables, folder):
        self.engine, self.settings, self.files = engine, engine.load(tables), Files(folder / "checks")
        self.write()

    def write(self, *entries, **settings):
        self.files.text(json.dumps({"project": "contract", **self.settings, **settings}), "dq.yml")
        self.files.text(json.dumps({"version": 1, "assertions": entries}, ensure_ascii=False, default=str))
        return Command(self.files.folder)

    def check(self, *entries, flags=(), status=None, **settings):
        return self.write(*entries, **settings)("check", *flags, status=status)

    @contextmanager
    def adapter(self, **options):
        with Session.open(self.files.folder, Options(**options), Access(task="dag.task")) as session:
            yield session.connections.adapter(self.engine.platform)


@pytest.fixture(scope="module")
def project_of(engine, tmp_path_factory):
    return lambda tables: Project(engine, tables, tmp_path_factory.mktemp("project"))
