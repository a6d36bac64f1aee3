import textwrap

import duckdb
import pytest

from tests.support.command import Command

HEAD = "apiVersion: {}\nkind: DataContract\nid: shop\nversion: 1.0.0\nstatus: active\n"
SHOP = """
CREATE TABLE orders (
    id INT, customer INT, amount DOUBLE, status VARCHAR, "order" INT, placed TIMESTAMP, sent VARCHAR, tags VARCHAR[],
    ship STRUCT(town VARCHAR, geo STRUCT(lat DOUBLE)), items STRUCT(sku VARCHAR, qty INT)[]
);
INSERT INTO orders VALUES
    (1, 1, 0, 'open', 1, '2024-03-01', '01/03/2024', ['a'], {town: 'Oslo', geo: {lat: 59.9}}, [{sku: 'a', qty: 1}]),
    (2, 1, 19.99, 'open', 1, '2024-03-05', '2024-03-05', [], {town: NULL, geo: {lat: 91}}, []),
    (3, 9, 100, 'N/A', NULL, '2024-03-09', NULL, ['a', 'a'], NULL, [{sku: NULL, qty: 0}, {sku: 'b', qty: -1}]),
    (3, NULL, NULL, NULL, NULL, '2024-03-09 22:00', '31/12/2024', NULL, {town: 'Bodø', geo: NULL}, NULL);
CREATE TABLE customers AS SELECT * FROM (VALUES (1, 'open'), (2, 'sent')) AS t (id, status);
"""


class Contracts:
    """Writes a contract, whose own text starts on line 6, and runs commands on it against a small shop."""

    def __init__(self, folder):
        self.folder, self.database = folder, folder / "shop.duckdb"
        self.path = folder / "shop.odcs.yaml"
        self.conn = ("--conn", f"duckdb:///{self.database}", "--platform", "duckdb", "--no-record")
        self.execute(SHOP)

    def execute(self, sql):
        with duckdb.connect(str(self.database)) as session:
            session.execute(sql)

    def write(self, text, version="v3.1.0"):
        self.path.write_text(HEAD.format(version) + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return self

    def orders(self, *properties, version="v3.1.0", rest=""):
        """Each property is one line of YAML. The first is on line 9."""
        listed = "".join(f"      - {one}\n" for one in properties)
        return self.write(f"schema:\n  - name: orders\n    properties:\n{listed}{rest}", version)

    def run(self, command, *flags, **options):
        return Command(self.path)(command, "--from", "odcs", *flags, **options)

    def check(self, *flags):
        now = ("--now", "2024-03-10T00:00:00Z")
        return self.run("check", *self.conn, *now, "--default-schema", "shop.main", "--skip-unsupported", *flags)

    def verdicts(self):
        """Those of a contract that is carried over whole, apart from the check of its columns."""
        ran = self.check()
        assert ran.json["unsupported"] == []
        return {name: verdict for name, verdict in ran.verdicts.items() if not name.endswith(".properties")}


@pytest.fixture
def contracts(tmp_path):
    return Contracts(tmp_path)
