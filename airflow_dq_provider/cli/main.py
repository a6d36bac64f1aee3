"""The entry point."""

from __future__ import annotations

import gc
import itertools
import signal
import sys
from collections.abc import Sequence

import click

from airflow_dq_provider import __version__
from airflow_dq_provider.cli import (
    account,
    backtest,
    collect,
    compatible,
    demo,
    files,
    init,
    page,
    publish,
    sandbox,
    suggest,
    sync,
    verdicts,
)
from airflow_dq_provider.cli.empty_values import refuse_empty_values
from airflow_dq_provider.cli.report import BAD_INPUT, Report
from airflow_dq_provider.model.problems import Problem

_INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="airflow-dq")
def cli() -> None:
    """Data quality assertions in YAML, enforced by Snowflake and reported to DataHub.

    Exit status: 0 all well; 1 a blocking fail or no_data; 2 bad files or flags, and nothing done; 3 an error result or
    a service failure.
    """


for command in (
    *(
        files.validate,
        files.compile_,
        files.schema,
        sync.plan,
        sync.apply,
        sync.destroy,
        account.doctor,
        account.cost,
        sync.register,
    ),
    *(verdicts.results, verdicts.check, compatible.assertions, sandbox.sandbox, demo.demo),
    *(backtest.backtest, page.report, publish.publish),
    *(collect.collect, collect.coverage, suggest.suggest, suggest.import_, init.init),
):
    cli.add_command(command)
refuse_empty_values(cli)


def run(arguments: Sequence[str]) -> int:
    try:
        return int(cli.main(list(arguments), "airflow-dq", standalone_mode=False) or 0)
    except click.ClickException as error:
        own = list(itertools.takewhile(lambda word: word != "--", arguments))
        if "--format=json" in own or ("--format", "json") in itertools.pairwise(own):
            Report(
                " ".join(own[: 2 if own[0] == "publish" else 1]), problems=[Problem(None, error.format_message())]
            ).show("json", sys.stdout)
        error.show()
        return BAD_INPUT
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED


def main() -> None:
    # Being stopped by a scheduler should cancel our queries, just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A large project is millions of small objects and no cycles, which the default pace would scan again and again.
    gc.set_threshold(200_000, 50, 50)
    for stream in (sys.stdout, sys.stderr):
        # A console's code page must not turn a finished check into a crash.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    gc.freeze()  # Spares the last collection, of memory that is about to be given back anyway.
    sys.exit(status)
