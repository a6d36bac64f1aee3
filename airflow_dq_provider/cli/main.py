"""The entry point."""

from __future__ import annotations

import gc
import inspect
import itertools
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from airflow_dq_provider import __version__
from airflow_dq_provider.cli.commands import EXAMPLES, JOBS, PLACES
from airflow_dq_provider.cli.empty_values import refuse_empty_values
from airflow_dq_provider.cli.report import BAD_INPUT, Report
from airflow_dq_provider.model.problems import Problem

_INTERRUPTED = 130


class _Commands(click.Group):
    """Imports a command only when it is asked for, so that none is slow to start because of the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a name that is unknown, click suggests the nearest among those that are loaded.
        for name in {cmd_name} if cmd_name in PLACES else PLACES:
            if name not in self.commands:
                module, member = PLACES[name].split(".")
                command = getattr(import_module(f"{__package__}.{module}"), member)
                refuse_empty_values(command)
                _add_example(command, name)
                self.add_command(command, name)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, PLACES))
        formatter.write_paragraph()
        formatter.write_heading("Commands")
        for job, names in JOBS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), one.get_short_help_str(200)) for name, one in commands.items()])


def _add_example(command: click.Command, name: str) -> None:
    if isinstance(command, click.Group):
        for own, subcommand in command.commands.items():
            _add_example(subcommand, f"{name} {own}")
    lines = (f"airflow-dq {own} {rest}".strip() for own, rest in EXAMPLES.items() if f"{own} ".startswith(f"{name} "))
    # Click does not wrap a paragraph that starts with \b.
    command.help = f"{inspect.cleandoc(command.help or '')}\n\nExample:\n\n\b\n" + "\n".join(lines)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="airflow-dq")
def cli() -> None:
    """Check data with assertions in YAML: in files, PostgreSQL, Spark, Snowflake and more.

    To begin, run 'airflow-dq init FILE.csv'. Every command's --help has an example.

    Exit status: 0 all well; 1 a blocking fail or no_data; 2 bad files or flags, and nothing done; 3 an error result or
    a service failure.
    """


def run(arguments: Sequence[str]) -> int:
    try:
        return int(cli.main(list(arguments), "airflow-dq", standalone_mode=False) or 0)
    except click.ClickException as error:
        own = list(itertools.takewhile(lambda word: word != "--", arguments))
        if "--format=json" in own or ("--format", "json") in itertools.pairwise(own):
            command = " ".join(own[: 2 if own[0] in ("publish", "history") else 1])
            Report(command, problems=[Problem(None, error.format_message())]).show("json", sys.stdout)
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
