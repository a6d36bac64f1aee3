"""An unset shell variable gives a flag an empty value, which must not mean the flag's default."""

import click
import pytest

from airflow_dq_provider.cli.main import cli
from tests.support.command import invoke
from tests.support.files import volume


def flags_with_values(command, words=()):
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from flags_with_values(command.get_command(context, name), (*words, name))
    for parameter in command.params:
        if isinstance(parameter, click.Option) and not parameter.is_flag:
            yield words, parameter.opts[-1]


@pytest.mark.parametrize("empty", ["", " "])
def test_every_flag_of_every_command_refuses_it(empty):
    flags = list(flags_with_values(cli))
    assert (("publish", "run"), "--env") in flags
    for words, flag in flags:
        ran = invoke(*words, flag, empty)
        assert (ran.status, "Invalid value" in ran.err, f"'{flag}'" in ran.err) == (2, True, True), (words, flag)


def test_an_empty_value_after_a_key_is_refused_too(files):
    files.write(volume())
    ran = invoke("assertions", "compile", "-f", files.folder, "-p", "snowflake", "-x", "DMF_SCHEMA=")
    assert (ran.status, "takes KEY=VALUE" in ran.err) == (2, True)


def test_an_empty_environment_does_not_send_apply_to_production(shop, files, dq):
    files.settings(environments={"dev": {"rename": {"shop": "shop_dev"}}})
    files.write(volume())
    with shop.watching() as sent:
        ran = dq("apply", "--env", "", status=2)
    assert ("'--env': it is empty" in ran.said(), ran.json["changes"], list(sent)) == (True, [], [])
