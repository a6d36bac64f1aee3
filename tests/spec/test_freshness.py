import pytest

from tests.support.files import fresh


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            {"platform": "redshift", "source_type": "information_schema"},
            "redshift has no source 'information_schema'. "
            "Use one of: last_modified_column, high_watermark, audit_log, datahub_operation.",
        ),
        ({"source_type": "file_metadata"}, "snowflake has no source 'file_metadata'"),
        ({"platform": "postgres"}, "postgres has no default source"),
        ({"source_type": "last_modified_column"}, "Name it in 'last_modified_field'"),
        ({"source_type": "high_watermark", "last_modified_field": "a"}, "Name it in 'high_watermark_field'"),
        ({"last_modified_field": "a", "high_watermark_field": "b"}, "'high_watermark_field' works only with"),
        ({"filters": "a = 1"}, "'filters' works only with the source last_modified_column or high_watermark"),
        ({"user_name": "etl", "source_type": "datahub_operation"}, "'user_name' works only with the source audit_log"),
        ({"source_type": "audit_log", "operation_types": ["ALTER"]}, "audit_log has no operation type ALTER"),
        ({"cron": "0 8 * * *", "since_last_check": True}, "one window"),
        ({"since_last_check": False}, "has none"),
        ({"freshness_type": "cron"}, "the window is lookback_interval"),
        # Snowflake would read all this as one string.
        ({"platform": "postgres", "last_modified_field": "a", "filters": r"b = '\') OR (c = \''"}, "filters"),
        ({"last_modified_field": "a", "filters": "`b c` = 1"}, "not valid Snowflake SQL"),
    ],
)
def test_refused(files, dq, keys, said):
    files.write(fresh(**keys))
    assert said in dq("validate", status=2).said()


def test_an_entry_that_chooses_its_source_leaves_the_defaults_of_another(files, dq):
    files.settings(defaults={"last_modified_field": "a", "filters": "b = 1", "user_name": None})
    files.write(
        fresh(),
        fresh(name="log", source_type="audit_log"),
        fresh(name="mark", since_last_check=True, high_watermark_field="id"),
        fresh(name="google", platform="bigquery", filters="`b c` = 1"),
    )
    assert len(dq("validate", status=0).json["assertions"]) == 4
