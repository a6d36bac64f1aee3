import sqlglot


class Engine:
    """A place to put tables and check them. It is used in a ``with`` block, which lasts for one test module."""

    name = ""
    platform = ""
    marks = ()
    is_real = True
    """False where a stand-in answers for the platform. Its own SQL engine then says nothing of the platform's."""
    endless = ""
    """A query that runs for minutes."""
    short_timeout = "3 seconds"
    """A query_timeout within which any other query of the tests ends."""
    write = None
    """A statement that a read-only session refuses, if the platform has such sessions."""
    tag_query = None
    """A query for the tag of its own session, if the platform lets one see that."""

    def __init__(self, folder, request):
        self.folder, self.request = folder, request

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def load(self, tables):
        """Take Arrow tables by (database, schema, name), all in one database, and return the settings for dq.yml."""
        raise NotImplementedError

    def entity(self, database, schema, name):
        """How an assertion names a loaded table."""
        return ".".join(part if part.isidentifier() else f'"{part}"' for part in (database, schema, name))

    def sql(self, snowflake_sql):
        """A case's own SQL, which is written for Snowflake, in this engine's dialect."""
        tree = sqlglot.parse_one(snowflake_sql, read="snowflake")
        return tree.sql(self.platform, comments=True)
