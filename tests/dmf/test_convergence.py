"""Whatever happened before, one more apply leaves what the files say, and all that is not ours as it was."""

import json
import random
import subprocess
import sys
import threading
from datetime import timedelta

import pytest

from airflow_dq_provider.sandbox import NetworkError
from tests.support.files import metric, query, rows, volume

pytestmark = pytest.mark.slow
TABLES = ("shop.core.t0", "shop.core.t1", "shop.core.t2")
SCHEDULES = ({"type": "interval", "interval": "1h"}, {"type": "cron", "cron": "0 5 * * *"}, {"type": "on_table_change"})
FOREIGN = ("row_count ON ()", "null_count ON (a)", "null_count ON (b)", "duplicate_count ON (a)")
FLAGS = ("--allow-mass-removal", "--change-shared-schedules", "--allow-missing")


class World:
    """Files and an account that change at random, and a record of what others own."""

    def __init__(self, seed, account, files, dq):
        self.random, self.account, self.files, self.dq = random.Random(seed), account, files, dq
        self.assertions, self.schedules = {}, dict.fromkeys(TABLES, SCHEDULES[0])
        self.foreign = {table: {} for table in TABLES}
        files.settings(style="datahub" if seed % 3 == 2 else "native")
        for table in TABLES:
            self.rebuild(table)
        for _ in range(5):
            self.edit()

    def edit(self):
        pick, name = self.random.choice, f"a{self.random.randrange(7)}"
        column, limit = pick("ab"), self.random.randrange(3)
        filters = pick([{}, {}, {"filters": f"b > {limit}"}])
        self.assertions[name] = pick(
            [
                volume(value=limit, **filters),
                metric("null_count", column, "less_than", limit + 1, **filters),
                metric("mean", column, "less_than", limit, **filters),
                rows(column, value=limit, **filters),
                query(f"SELECT {limit}"),
            ]
        ) | {"name": name, "id": name, "entity": pick(TABLES), "enabled": self.random.random() > 0.1}

    def remove(self):
        self.assertions.pop(f"a{self.random.randrange(7)}", None)

    def reschedule(self):
        self.schedules[self.random.choice(TABLES)] = self.random.choice(SCHEDULES)

    def rebuild(self, table=None):
        table = table or self.random.choice(TABLES)
        self.account.execute(f"CREATE OR REPLACE TABLE {table} (a {self.random.choice(['NUMBER', 'FLOAT'])}, b NUMBER)")
        self.foreign[table] = {}

    def swap(self):
        one, other = self.random.sample(TABLES, 2)
        self.account.execute(f"ALTER TABLE {one} SWAP WITH {other}")
        self.foreign[one], self.foreign[other] = self.foreign[other], self.foreign[one]

    def rename(self):
        """One table is dropped, another takes its name, and a new one is made in that one's place."""
        one, other = self.random.sample(TABLES, 2)
        self.account.execute(f"DROP TABLE {one}; ALTER TABLE {other} RENAME TO {one}")
        self.foreign[one] = self.foreign[other]
        self.rebuild(other)

    def attach_foreign(self):
        """Someone makes an association of their own, or adds an expectation to one that is there."""
        table, target = self.random.choice(TABLES), self.random.choice(FOREIGN)
        key = tuple(filter(None, target.upper().replace(" ON (", " ").rstrip(")").split(" ")))
        name = f"THEIRS_{self.random.randrange(10**6)}"
        function, expectation = f"DATA METRIC FUNCTION snowflake.core.{target}", f"EXPECTATION {name} (VALUE < 9)"
        joining = key in self.account.associations(table)
        action = f"MODIFY {function} ADD {expectation}" if joining else f"ADD {function} {expectation}"
        self.account.execute(f"ALTER TABLE {table} {action}")
        self.foreign[table][name] = key, self.account.associations(table)[key]

    def write(self):
        self.files.write(*(one | {"schedule": self.schedules[one["entity"]]} for one in self.assertions.values()))

    def cut_off_apply(self):
        """The connection goes after some write, whose answer may be lost too."""
        left, lock, ran = self.random.randrange(10), threading.Lock(), self.random.random() < 0.5

        def cut(sql):
            nonlocal left
            with lock:
                left -= not sql.startswith(("SELECT", "SHOW"))
                if left < 0:
                    last, left = left == -1, -2
                    raise NetworkError(after_running=ran and last)

        self.write()
        self.account.snowflake.intercept = cut
        self.dq("apply", *FLAGS)
        self.account.snowflake.intercept = None

    def check(self):
        wanted = [one for one in self.assertions.values() if one["enabled"]]
        attached = set()
        for table in TABLES:
            associations, expectations = self.account.associations(table), self.account.expectations(table)
            theirs = self.foreign[table]
            assert {name: expectations.get(name) for name in theirs} == dict.fromkeys(theirs, "VALUE < 9")
            assert all(associations.get(key) == id_ for key, id_ in theirs.values())
            ours = sorted(name.split("_")[2].lower() for name in expectations.keys() - theirs.keys())
            assert ours == sorted(one["name"] for one in wanted if one["entity"] == table)
            expected = self.account.state("expectations", "ref_id", table)
            present = self.account.state("references", "ref_id, metric_name", table)
            assert {id_ for id_, _ in present} == {id_ for (id_,) in expected}
            attached |= {name for _, name in present}
        assert set(self.account.functions()) <= attached


@pytest.mark.parametrize("seed", range(6))
def test_after_any_history_one_more_apply_converges(shop, files, dq, clock, seed):
    world = World(seed, shop, files, dq)
    steps = [world.edit] * 3 + [
        world.remove,
        world.reschedule,
        world.rebuild,
        world.swap,
        world.rename,
        world.attach_foreign,
        world.cut_off_apply,
    ]
    for _ in range(3):
        for step in [*world.random.choices(steps, k=7), world.cut_off_apply]:
            step()
        clock(days=2)  # Until then the associations of a replaced table hold their functions.
        shop.snowflake.advance(timedelta(0))
        dq.apply(*FLAGS, "--prune-copies")  # A swap may have carried ours to a table that the files never named.
        world.check()


@pytest.mark.parametrize("seed", [0, 2])
def test_two_applies_at_once_converge(shop, files, dq, seed):
    world = World(seed, shop, files, dq)
    world.write()
    dq.apply(*FLAGS)
    for _ in range(6):
        world.edit()
    world.write()
    both_have_planned = threading.Barrier(2)
    met = threading.Event()

    def meet_before_the_first_write(sql):
        if sql.startswith(("INSERT", "MERGE")) and not met.is_set():
            both_have_planned.wait(timeout=120)
            met.set()

    shop.snowflake.intercept = meet_before_the_first_write
    command = [sys.executable, "-m", "airflow_dq_provider", "apply", files.folder, "--format", "json", *FLAGS]
    other = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    own = dq("apply", *FLAGS)
    assert (own.said(), other.wait()) == ("", 0), json.loads(other.stdout.read())["problems"]
    other.stdout.close()
    assert met.is_set()
    assert dq("plan", *FLAGS, status=0).json["changes"] == []
    world.check()
