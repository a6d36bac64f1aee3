"""Each alert arrives once, through outages, kills and races, and nothing in it can format or mention."""

import json
import random
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import airflow_dq_provider as api
from airflow_dq_provider.history.store import History
from airflow_dq_provider.outcomes.alerts import delivery
from airflow_dq_provider.outcomes.alerts.plain_text import inert
from airflow_dq_provider.outcomes.alerts.queue import AlertQueue
from tests.alerts.test_routes import titles
from tests.support.files import rows
from tests.support.mail import inbox

HOSTILE = (
    "<!channel> <@U1> @here x@everyone *b* _i_ ~s~ `c` ||s|| [t](http://evil.example) <b>h</b> &lt;\nFAILED \u202e"
)
ACTIVE = re.compile(r"<[!@#/a-z]|@(here|everyone)|[*~`\u202e]|_i_|\|\||\]\(|://evil|&lt;|\nFAILED")


def test_after_an_outage_the_next_run_sends_what_was_missed(orders):
    orders.receiver.down.add("hook")
    assert orders.check(-1, status=3) == []
    assert "the next run will try again" in orders.ran.said()
    assert orders.ran.verdicts == {"amounts are positive": ("fail", 1)}
    orders.receiver.down.clear()
    assert [titles(orders.check(status=1)) for _ in range(2)] == [["1 new failure"], []]


def test_a_failure_that_ended_during_the_outage_is_still_told_and_by_any_task(orders):
    orders.receiver.down.add("hook")
    orders.check(-1)
    orders.check(1)
    assert orders.task("not held back by the alerts of another") == "success"
    orders.receiver.down.clear()
    assert orders.task("next") == "success"
    assert titles(orders.receiver.texts()) == ["1 failed and recovered"]
    assert orders.check(status=0) == []


def test_one_service_that_is_down_does_not_make_the_others_hear_twice(orders, monkeypatch):
    config = [{"path": orders.receiver.url(path)} for path in ("broken", "hook")]
    monkeypatch.setenv("AIRFLOW_CONN_TEAM", json.dumps({"conn_type": "apprise", "extra": {"config": config}}))
    orders.routes({"to": "team"}, {"to": orders.receiver.url("other")})
    orders.receiver.down.add("broken")
    assert [len(orders.check(-1, status=3)) for _ in range(2)] == [1, 0]
    orders.receiver.down.clear()
    assert (orders.check(status=1), len(orders.receiver.take("broken")), len(orders.receiver.take("other"))) == (
        [],
        1,
        1,
    )


def test_a_run_that_is_killed_while_it_sends_loses_nothing(orders):
    orders.load(-1)
    process = subprocess.Popen([sys.executable, "-m", "airflow_dq_provider", "check", orders.files.folder, "--alert"])
    orders.receiver.on_post = lambda: process.kill() or True
    assert process.wait() == -9
    orders.receiver.on_post = lambda: None
    assert [titles(orders.check(status=1)) for _ in range(2)] == [["1 new failure"], []]


@pytest.mark.parametrize("step", ["add", "unsent"])
def test_a_run_that_dies_before_it_sends_loses_nothing(orders, monkeypatch, step):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(AlertQueue, step, die)
        assert orders.check(-1, status=130) == []
    assert [titles(orders.check(status=1)) for _ in range(2)] == [["1 new failure"], []]


@pytest.mark.parametrize("store", ["sqlite", "postgres", "snowflake"])
def test_two_runs_at_once_send_one_message(orders, monkeypatch, request, store):
    settings = {}
    if store == "postgres":
        monkeypatch.setenv("AIRFLOW_CONN_MEMORY", json.dumps(request.getfixturevalue("postgres")))
        settings = {"history": "memory", "project": f"alerts_{orders.receiver.port}"}
    elif store == "snowflake":
        request.getfixturevalue("account")
        settings = {"history": None, "dmf_schema": "sandbox.dq"}
    orders.routes({"to": orders.receiver.url()}, **settings)
    orders.check(status=0)
    both_have_read, put, waited = threading.Barrier(2, timeout=60), History.put_unless_changed, threading.local()

    def put_together(history, entries):
        if not vars(waited):
            waited.once = both_have_read.wait()
        put(history, entries)

    monkeypatch.setattr(History, "put_unless_changed", put_together)
    for amount, title in ((-1, "1 new failure"), (1, "1 recovered")):
        orders.load(amount)
        with ThreadPoolExecutor(2) as pool:
            runs = list(pool.map(lambda _: api.check(orders.files.folder, alert=True).to_dict(), range(2)))
        assert [run["problems"] for run in runs] == [[], []]
        assert titles(orders.receiver.texts()) == [title]


def test_what_is_queued_while_another_run_sends_is_not_dropped_with_it(orders, monkeypatch):
    monkeypatch.setattr(delivery, "WAIT_SECONDS", 0)

    def mend_meanwhile():
        orders.receiver.on_post = lambda: None
        orders.load(1)
        meanwhile.append(api.check(orders.files.folder, alert=True).to_dict())

    meanwhile, orders.receiver.on_post = [], mend_meanwhile
    assert titles(orders.check(-1)) == ["1 new failure"]
    assert "another run is sending" in meanwhile[0]["problems"][0]["message"]
    assert titles(orders.check(status=0)) == ["1 recovered"]


def test_a_destination_always_comes_to_know_the_truth_and_hears_nothing_twice(orders):
    draw, believes_failing, was_down = random.Random(3), False, False
    for _ in range(30):
        fails, is_down = draw.random() < 0.5, draw.random() < 0.4
        orders.receiver.down = {"hook"} if is_down else set()
        heard = titles(orders.check(-1 if fails else 1))
        if not is_down:
            assert len(heard) == (fails != believes_failing) or (was_down and len(heard) == 1)
            believes_failing = heard == ["1 new failure"] if heard else believes_failing
            assert believes_failing == fails
        was_down = is_down


def test_without_history_failures_are_sent_all_the_same(orders):
    (orders.files.folder / "history.db").write_text("not a database")
    (text,) = orders.check(-1, status=3)
    assert "FAILED orders: amounts are positive" in text
    assert "History could not be reached" in text


def test_a_secret_comes_from_the_environment_and_is_shown_and_stored_nowhere(orders, monkeypatch, caplog):
    orders.routes({"to": orders.receiver.url("${DQ_TOKEN}")})
    orders.check(status=0)
    assert "DQ_TOKEN is not set" in orders.ran.said("warning")
    orders.check(-1, status=3)
    assert "DQ_TOKEN is not set" in orders.ran.said()
    monkeypatch.setenv("DQ_TOKEN", "hunter2")
    orders.receiver.down.add("hunter2")
    caplog.set_level("INFO")
    orders.check(status=3)
    assert "503" in orders.ran.said()
    stored = b"".join(file.read_bytes() for file in orders.files.folder.glob("history.db*")).decode("latin-1")
    assert "hunter2" not in orders.ran.out + orders.ran.err + caplog.text + stored
    orders.receiver.down.clear()
    orders.check(status=1)
    assert len(orders.receiver.take("hunter2")) == 1


def test_names_and_data_stay_text_in_slack_in_mail_and_through_apprise(orders, monkeypatch):
    receiver, here = orders.receiver, f"http://127.0.0.1:{orders.receiver.port}"
    with inbox() as (mails, smtp):
        connections = {
            "HOOK": {"conn_type": "slackwebhook", "password": f"{here}/webhook"},
            "BOT": {"conn_type": "slack", "password": "xoxb-1", "extra": {"base_url": f"{here}/"}},
            "MAIL": json.loads(smtp),
        }
        connections["MAIL"]["extra"]["from_email"] = "dq@example.com"
        for name, connection in connections.items():
            monkeypatch.setenv(f"AIRFLOW_CONN_{name}", json.dumps(connection))
        routes = [{"to": receiver.url()}, {"to": "hook"}, {"to": "bot", "channel": "#data"}]
        routes += [{"to": "mail", "recipients": ["on-call@example.com"]}]
        orders.routes(*({**route, "show_values": True} for route in routes), project=HOSTILE)
        runbook = f"https://wiki.example.com/@here?a=1&b=2\"'> {HOSTILE.replace('http:', 'ftp:')}"
        orders.checks(rows(name=HOSTILE, owner=HOSTILE, runbook=runbook, group_by=["region"]))
        orders.load(-1, region=f'"{HOSTILE}"')
        (text,) = orders.check(status=1, flags=["--partition", "region <> '<!here> *b*'"])
        assert not ACTIVE.search(text.replace("\nFAILED orders", "", 1))
        assert orders.ran.json["alerts_sent"] == 4
    (webhook,), (bot,), (mail,) = receiver.take("webhook"), receiver.take("chat.postMessage"), mails
    assert (bot["channel"], bot["mrkdwn"], bot["text"]) == ("#data", False, webhook["text"])
    assert not re.search("[<>]", webhook["text"])
    assert not ACTIVE.search(webhook["text"].replace("&lt;", "<").replace("\n\nFAILED", ""))
    page = mail.get_body(("html",)).get_content()
    assert re.findall(r"<(/?\w+)", page) == ["pre", "a", "/a", "/pre"]
    assert 'href="https://wiki.example.com/%40here?a=1&amp;b=2%22%27"' in page
    assert (mail["To"], ACTIVE.search(mail["Subject"])) == ("on-call@example.com", None)


def test_nothing_active_is_left_in_any_mix_of_markup():
    draw, pieces = random.Random(1), [*HOSTILE.split(" "), *"<>@*_|[]()&;:/\\ \n\u200b", "here", "!"]
    for _ in range(2000):
        assert not ACTIVE.search(inert("".join(draw.choices(pieces, k=6))).replace("_i_", ""))
    assert not ACTIVE.search(inert(HOSTILE))


@pytest.mark.parametrize(
    "text", ["a <= 5, b <> 'x' and c < -1", "null_count of _loaded_at", "ann@example.com", "Größe"]
)
def test_ordinary_text_is_left_as_it_is(text):
    assert inert(text) == text


@pytest.mark.parametrize(
    ("to", "connection", "message"),
    [
        ("absent", None, "no Airflow connection 'absent'"),
        ("team", {"conn_type": "postgres"}, "Use one of: apprise, slack, slackwebhook, smtp"),
        ("team", {"conn_type": "smtp"}, "Add 'recipients'"),
        ("team", {"conn_type": "slack"}, "Add 'channel'"),
        ("team", {"conn_type": "apprise"}, "names no service"),
        ("http://127.0.0.1/topsecrettoken", None, "write json:// for http://"),
        ("nosuchservice://topsecrettoken", None, "Apprise cannot use this URL"),
    ],
)
def test_trying_the_routes_says_which_are_not_set_up(orders, monkeypatch, to, connection, message):
    if connection:
        monkeypatch.setenv("AIRFLOW_CONN_TEAM", json.dumps(connection))
    orders.routes({"to": to}, {"to": orders.receiver.url()})
    ran = orders.dq("test-alerts", status=3)
    assert message in ran.said()
    assert "topsecrettoken" not in ran.out + ran.err
    assert ["1 assertion of shop" in text for text in orders.receiver.texts()] == [True]
