import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_dq_provider.model.batches import isolate_failures
from airflow_dq_provider.model.errors import QueryTimeoutError, ServiceError, StatementError


@given(st.lists(st.booleans(), max_size=40))
def test_just_the_bad_items_fail_and_the_order_is_kept(is_bad):
    def attempt(items):
        if any(is_bad[item] for item in items):
            raise StatementError("refused")
        return [(item, False) for item in items]

    assert isolate_failures(attempt, range(len(is_bad)), lambda item, _: [(item, True)]) == list(enumerate(is_bad))


@pytest.mark.parametrize("error", [ServiceError("down"), QueryTimeoutError("slow"), StatementError("", retryable=True)])
def test_a_fault_that_is_not_the_statements_is_tried_once(error):
    tries = []

    def attempt(items):
        tries.append(items)
        raise error

    with pytest.raises(type(error)):
        isolate_failures(attempt, [1, 2, 3])
    assert tries == [[1, 2, 3]]
