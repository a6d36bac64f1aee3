import pytest

from tests.adapters.conftest import Project
from tests.explain import sales
from tests.support.engines.duckdb import ParquetFiles


@pytest.fixture(scope="module")
def shop_files(tmp_path_factory, request):
    """The sales, as Parquet files."""
    return Project(
        ParquetFiles(tmp_path_factory.mktemp("files"), request), sales.tables(), tmp_path_factory.mktemp("p")
    )
