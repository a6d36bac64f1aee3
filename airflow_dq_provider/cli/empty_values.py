"""Refuses an empty value for any flag. An unset shell variable gives one, and ``--env ''`` would mean production."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click


def _refusing_empty(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def text(value: Any) -> Any:
        if isinstance(value, str) and not value.strip():
            raise click.BadParameter("it is empty, as an unset shell variable is. Give it a value, or leave it out.")
        return convert(value)

    return text


def refuse_empty_values(command: click.Command) -> None:
    """Change a command and those beneath it. A choice or a number refuses empty text by itself."""
    for parameter in command.params:
        if parameter.type is click.STRING or isinstance(parameter.type, click.types.FuncParamType):
            parameter.type = click.types.FuncParamType(_refusing_empty(parameter.type))
    for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
        refuse_empty_values(subcommand)
