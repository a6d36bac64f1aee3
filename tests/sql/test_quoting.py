from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.model.names import split_name
from airflow_dq_provider.sql import quoting

AWKWARD = st.text(st.sampled_from("'\"\\$%\n\r\t\0 .;-/*xun0é😀"), max_size=12)


def test_any_text_comes_back_from_snowflake_as_it_went(account):
    warehouse = Connections().snowflake

    @settings(max_examples=30)
    @given(st.lists(AWKWARD, min_size=5, max_size=20))
    def check(texts):
        (row,) = warehouse.query("SELECT " + ", ".join(f"{quoting.text(text)} AS c{n}" for n, text in enumerate(texts)))
        assert list(row.values()) == texts

    check()
    warehouse.close()


@given(st.lists(AWKWARD.filter(bool) | st.sampled_from(["ORDER", "PLAIN", "lower"]), min_size=1, max_size=3))
def test_any_name_is_read_back_as_itself(parts):
    assert [name.stored for name in split_name(quoting.qualified(*parts))] == parts
