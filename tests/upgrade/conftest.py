from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.upgrade.installation import installation

RELEASES = sorted(projects.parent for projects in Path(__file__).parent.glob("*/projects"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """The folder of one release's fixtures."""
    return request.param


@pytest.fixture
def restore(release, request):
    """``restore("learned")`` returns an installation as the release left it, and the notes that were saved with it."""
    with ExitStack() as stack:

        def restored(scenario, store="snowflake"):
            postgres = request.getfixturevalue("postgres") if store == "postgres" else None
            made = stack.enter_context(installation(release, store, postgres))
            return made, made.restore(release / scenario)

        yield restored
