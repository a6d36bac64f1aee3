import pytest


@pytest.fixture
def passed(shop, files, dq, clock):
    """Applies the assertions, and lets their DMFs pass once."""

    def apply(*assertions):
        files.write(*assertions)
        dq.apply()
        shop.measure()
        dq("results", status=0)
        clock(seconds=30)

    return apply
