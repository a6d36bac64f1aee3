"""Every command, by the job that it is for: where it is, and an example for its ``--help``."""

from __future__ import annotations

JOBS: dict[str, dict[str, str]] = {
    "Get started": {"init": "init.init", "demo": "demo.demo", "sandbox": "sandbox.sandbox"},
    "Write and review checks": {
        "suggest": "suggest.suggest",
        "validate": "files.validate",
        "diff": "diff.diff",
        "backtest": "backtest.backtest",
        "schema": "files.schema",
    },
    "Run checks": {
        "check": "verdicts.check",
        "results": "verdicts.results",
        "publish": "publish.publish",
        "report": "page.report",
    },
    "When a check fails": {
        "explain": "explain.explain",
        "mute": "mute.mute",
        "unmute": "mute.unmute",
        "accept": "accept.accept",
        "quarantine": "quarantine.quarantine",
    },
    "Manage Snowflake's Data Metric Functions (DMFs)": {
        "plan": "sync.plan",
        "apply": "sync.apply",
        "destroy": "sync.destroy",
        "compile": "files.compile_",
        "cost": "account.cost",
        "import": "suggest.import_",
    },
    "Work with other tools": {
        "convert": "convert.convert",
        "export": "export.export",
        "register": "sync.register",
        "assertions": "compatible.assertions",
    },
    "Look after an installation": {
        "doctor": "account.doctor",
        "test-alerts": "alerts.test_alerts",
        "history": "history.history",
        "collect": "collect.collect",
        "coverage": "collect.coverage",
    },
}
"""Each command's module in this package, and its name there."""
PLACES = {name: place for commands in JOBS.values() for name, place in commands.items()}

EXAMPLES = {
    "accept": 'checks --select "no big drop" --reason "We closed two stores"',
    "apply": "checks --env prod --datahub",
    "assertions compile": "-f assertions.yml -p snowflake -x DMF_SCHEMA=governance.dq",
    "assertions upsert": "-f assertions.yml",
    "backtest": "daily_rows.csv --sensitivity high",
    "check": "checks --select orders --partition \"day = '2026-03-02'\"",
    "collect": "sales.public -o metadata.json",
    "compile": "checks -o target",
    "convert": "target/manifest.json --from dbt -o checks/from_dbt.yml",
    "cost": "checks --days 7",
    "coverage": "checks --in sales.public",
    "demo": "",
    "destroy": "checks --env dev --dry-run",
    "diff": "checks --base origin/main",
    "doctor": "checks --role dq_runner",
    "explain": 'checks --select "amounts are positive"',
    "export": "checks --to odcs -o contract.yml",
    "history copy": "checks --to postgresql://dq@db/history",
    "history prune": 'checks --keep "400 days"',
    "import": "sales.public.orders -o checks/orders.yml",
    "init": "orders.csv",
    "mute": 'checks --select "amounts are positive" --until "3 days" --reason "A fix is coming"',
    "plan": "checks --env prod",
    "publish history": "checks --errors --limit 10",
    "publish run": "checks --select daily_totals",
    "publish status": "checks",
    "quarantine": "checks --select orders --good orders_good --bad orders_bad",
    "register": "checks --datahub",
    "report": "checks -o data-quality.html --days 30",
    "results": 'checks --wait --timeout "20 minutes"',
    "sandbox": "--load shop.sql -- airflow-dq check checks",
    "schema": "--settings",
    "suggest": "sales.public.orders -o checks/orders.yml",
    "test-alerts": "checks --env prod",
    "unmute": 'checks --select "amounts are positive"',
    "validate": "checks --strict",
}
"""What follows each command's name in its example."""
