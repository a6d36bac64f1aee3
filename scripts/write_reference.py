"""Writes the manual's reference pages from the code. Run ``make reference`` after changing a key, flag or argument.

The pages are committed, so that they can be read on a git host. ``tests/docs/test_reference.py`` fails if one is stale.
"""

from __future__ import annotations

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from airflow_dq_provider import factory, notifications, operators, sensors, triggers
from airflow_dq_provider.cli.main import cli
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.conditions import OPERATORS
from airflow_dq_provider.operators.base import ProjectOperator
from airflow_dq_provider.spec.language import BUILT_IN_RULES, TYPES, VARIANTS
from airflow_dq_provider.spec.loader import DOCUMENT
from airflow_dq_provider.spec.settings import SETTINGS_SCHEMA
from airflow_dq_provider.spec.shapes import JsonSchema

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
NOTICE = "<!-- Written by scripts/write_reference.py. Change the descriptions in the code, and run make reference. -->"
KEY_COLUMNS = ("Key", "Value", "Meaning")
SCALAR_WORDS = {"string": "text", "number": "a number", "boolean": "`true` or `false`", "object": "a mapping"}
CONDITION_KEYS = {
    "nothing": "",
    "value": "`value`",
    "list": "`value`, a list",
    "range": "`min`, `max`",
    "reference": "`entity`, `field`",
}
Row = Sequence[str]


def table(columns: Row, rows: Iterable[Row]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def listed(words: Iterable[str], last: str = "and") -> str:
    *others, final = (f"`{word}`" for word in words)
    return f"{', '.join(others)} {last} {final}" if others else final


def markdown(text: str) -> str:
    """Return a docstring or a help text as one line, in which only backticks have a meaning."""
    parts = " ".join(text.replace("``", "`").split()).split("`")
    parts[::2] = [part.replace("*", "\\*").replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def alternatives(schema: JsonSchema) -> list[JsonSchema]:
    """Return the forms that a value may take, without NULL and without other letter cases of listed words."""
    if "anyOf" not in schema:
        return [] if schema.get("type") == "null" else [schema]
    forms = [form for option in schema["anyOf"] for form in alternatives(option)]
    return [form for form in forms if not form.get("pattern", "").startswith("^([")]


def form_in_words(form: JsonSchema) -> str:
    if words := list(dict.fromkeys(map(str, form.get("enum", ())))):
        return "a [metric](metrics.md#metrics)" if "null_count" in words else listed(words, "or")
    if form.get("type") == "array":
        items = alternatives(form["items"])
        return f"a list of {form_in_words(items[0])}" if len(items) == 1 and "properties" in items[0] else "a list"
    if keys := form.get("properties"):
        return "`{" + ", ".join(keys) + "}`"
    kind = form.get("type", "object")
    return SCALAR_WORDS[kind if isinstance(kind, str) else kind[0]]


def value_in_words(schema: JsonSchema) -> str:
    forms = alternatives(schema)
    typed = [alternatives(form["properties"]["type"])[0] for form in forms if "type" in form.get("properties", ())]
    if len(typed) > 1:
        types = [word for form in typed for word in form["enum"]]
        return "a [condition](metrics.md#conditions)" if "equal_to" in types else f"`type` is {listed(types, 'or')}"
    single = [form_in_words(form) for form in forms if form.get("type") != "array"]
    if len(single) == len(forms) or not single:
        return ", or ".join(dict.fromkeys(map(form_in_words, forms)))
    return ", or ".join([*single, "a list"])


def key_rows(properties: Mapping[str, JsonSchema], prefix: str = "") -> Iterator[Row]:
    """Yield a row for each key, and for each key nested in it that has a description."""
    for key, schema in properties.items():
        if prefix and "description" not in schema:
            continue
        yield f"`{prefix}{key}`", value_in_words(schema), markdown(schema.get("description", ""))
        nested = [one for form in alternatives(schema) for one in alternatives(form.get("items", form))]
        if len(mappings := [one for one in nested if "properties" in one]) == 1 and not prefix:
            yield from key_rows(mappings[0]["properties"], f"{key}.")


def assertion_keys() -> Iterator[str]:
    yield "# Assertion keys"
    yield "This page lists every key of a checks file. [Assertions](../assertions.md) explains them with examples."
    yield "## Keys of a file"
    yield table(KEY_COLUMNS, key_rows(DOCUMENT.schema["properties"]))
    rows = {
        name: {key: tuple(key_rows({key: shape.schema})) for key, shape in variant.keys.items()}
        for name, variant in VARIANTS.items()
    }
    types_of: dict[tuple[Row, ...], set[str]] = defaultdict(set)
    for name, by_key in rows.items():
        for group in by_key.values():
            types_of[group].add(name.split()[0])
    common = [group for group, types in types_of.items() if len(types) == len(TYPES)]
    shared = [group for group, types in types_of.items() if 2 < len(types) < len(TYPES)]
    yield "## Keys of every assertion"
    yield table(KEY_COLUMNS, (row for group in common for row in group))
    yield f"The built-in [rules](../rules.md) for `use` are {listed(BUILT_IN_RULES)}."
    yield "## Keys of each type"
    for name, by_key in rows.items():
        yield f"### {name}"
        required = VARIANTS[name].required
        yield f"Write `type: {name.split()[0]}`." + (f" It needs {listed(required)}." if required else "")
        if own := [row for group in by_key.values() if group not in common + shared for row in group]:
            yield table(KEY_COLUMNS, own)
        if keys := [key for key, group in by_key.items() if group in shared]:
            yield f"It takes these [shared keys](#keys-that-several-types-share): {listed(keys)}."
    yield "## Keys that several types share"
    yield table(KEY_COLUMNS, (row for group in sorted(shared) for row in group))


def settings() -> Iterator[str]:
    properties = SETTINGS_SCHEMA["properties"]
    (environment,) = alternatives(alternatives(properties["environments"])[0]["additionalProperties"])
    yield "# Settings"
    yield (
        "This page lists every key of `dq.yml`. All are optional. A flag or an operator's argument of the same name\n"
        "overrides the file. [Projects](../projects.md#settings) has an example."
    )
    yield table(KEY_COLUMNS, key_rows(properties))
    yield "## Keys of an environment"
    fixed = [key for key in properties if key not in environment["properties"]]
    yield f"An environment can override any setting except {listed(fixed)}. It also takes:"
    yield table(KEY_COLUMNS, key_rows({k: v for k, v in environment["properties"].items() if k not in properties}))


def metrics() -> Iterator[str]:
    yield "# Metrics and conditions"
    yield "A metric turns a column into one number. A condition says what that number, or each row's value, must be."
    yield "## Metrics"
    yield (
        "Percentages run from 0 to 100. Where the last column names one of Snowflake's own DMFs, `apply` attaches\n"
        "that if it is sure to give the same answer. Otherwise it creates a custom DMF."
    )
    yield table(
        ("`metric`", "Measures", "Column types", "With no rows", "System DMF"),
        (
            (
                f"`{name}`",
                metric.about,
                ", ".join(family.name.lower() for family in metric.accepts or ()) or "any",
                "0" if metric.zero_on_no_rows else "`no_data`",
                metric.system or "",
            )
            for name, metric in METRICS.items()
        ),
    )
    yield "## Conditions"
    yield (
        "Write a condition as `{type: between, min: 1, max: 10}`. Each of these can be applied to the rows of a\n"
        "column. Some can also be applied to a measured number, such as a metric or a row count. Such a number can\n"
        "instead have `{type: learned}`, which [takes its bounds from history](../learning.md)."
    )
    yield table(
        ("`type`", "Other keys", "Passes when", "Also on a measured number"),
        (
            (f"`{name}`", CONDITION_KEYS[operator.takes], operator.about, "yes" if operator.holds else "no")
            for name, operator in OPERATORS.items()
            if not operator.excluded
        ),
    )


def leaf_commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in sorted(group.list_commands(context)):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from leaf_commands(command, f"{prefix}{name} ")
        elif command and not command.hidden:
            yield prefix + name, command


def flag_rows(command: click.Command) -> Iterator[Row]:
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            choices = list(map(str, option.type.choices)) if isinstance(option.type, click.Choice) else []
            value = "" if option.is_flag else f" {option.metavar or ('WORD' if choices else 'N')}"
            notes = [markdown(option.help or ""), f"Write {listed(choices, 'or')}." if choices else ""]
            if choices and isinstance(option.default, str):
                notes.append(f"The default is `{option.default}`.")
            if option.required:
                notes.append("Required.")
            names = ", ".join([*option.opts, *option.secondary_opts])
            yield f"`{names}{value.replace('|', '/')}`", " ".join(filter(None, notes))


def help_paragraphs(text: str | None) -> Iterator[str]:
    """Yield the paragraphs of a command's help. One that click does not wrap is an example."""
    for paragraph in filter(None, inspect.cleandoc(text or "").split("\n\n")):
        kept = paragraph.removeprefix("\b\n")
        yield markdown(paragraph) if kept == paragraph else f"```text\n{kept}\n```"


def commands() -> Iterator[str]:
    found = dict(leaf_commands(cli))
    flags = {name: list(flag_rows(command)) for name, command in found.items()}
    shared = [row for row in flags["check"] if row in flags["validate"] and row in flags["plan"]]
    yield "# Commands and flags"
    yield (
        "This page lists every command of `airflow-dq`, as `--help` does. [Using the command line](../commands.md)\n"
        "explains the exit status and the JSON output."
    )
    yield table(
        ("Command", "What it does"),
        ((f"[`{name}`](#{name.replace(' ', '-')})", next(help_paragraphs(one.help))) for name, one in found.items()),
    )
    yield "## Shared flags"
    yield "Every command that reads a project takes these. `PATH` is a YAML file, or a folder of them."
    yield table(("Flag", "Meaning"), shared)
    for name, command in found.items():
        usage = " ".join(command.collect_usage_pieces(click.Context(command)))
        yield f"## {name}"
        yield f"```text\nairflow-dq {name} {usage}\n```"
        yield from help_paragraphs(command.help)
        takes_shared = set(shared) <= set(flags[name])
        if own := [row for row in flags[name] if not (takes_shared and row in shared)]:
            yield table(("Flag", "Meaning"), own)
        if takes_shared:
            yield "It takes the [shared flags](#shared-flags)."


def documented(thing: Any) -> dict[str, str]:
    return dict(re.findall(r"^:param (\w+): (.*(?:\n +.*)*)", inspect.getdoc(thing) or "", re.MULTILINE))


def described_elsewhere(thing: Any) -> dict[str, str]:
    """Return descriptions for the arguments that a docstring says are the same as something else's."""
    if thing in (sensors.FreshnessSensor, triggers.TableChangeTrigger):
        return {key: shape.schema["description"] for key, shape in VARIANTS["freshness"].keys.items()}
    if thing is notifications.ReportOperationNotifier:
        return documented(operators.ReportOperationOperator)
    return documented(ProjectOperator)


def argument_rows(thing: Any) -> Iterator[Row]:
    described = documented(thing)
    meanings = described_elsewhere(thing) | described
    parameters = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing).parameters
    named = {name: one for name, one in parameters.items() if name != "self" and one.kind != one.VAR_KEYWORD}
    for name in {**named, **described}:
        default = named[name].default if name in named else None
        shown = "required" if default is inspect.Parameter.empty else "" if default in (None, ()) else f"`{default!r}`"
        templated = " Templated." if name in getattr(thing, "template_fields", ()) else ""
        yield f"`{name}`", shown, markdown(meanings.get(name, "")) + templated


def airflow_classes() -> Iterator[str]:
    columns = ("Argument", "Default", "Meaning")
    yield "# Operators and their arguments"
    yield "This page lists what a DAG can use. [Airflow](../airflow.md) explains how the tasks behave."
    yield "## Shared arguments"
    yield "Every operator that reads a project takes these, besides Airflow's own, such as `task_id` and `retries`."
    yield table(columns, argument_rows(ProjectOperator))
    public = [(module, name) for module in (operators, sensors, notifications, factory) for name in module.__all__]
    for module, name in [*public, (triggers, "TableChangeTrigger")]:
        thing = getattr(module, name)
        yield f"## {name}"
        yield f"`from {module.__name__} import {name}`"
        yield from help_paragraphs((inspect.getdoc(thing) or "").split("\n:param ")[0])
        if rows := list(argument_rows(thing)):
            yield table(columns, rows)
        if inspect.isclass(thing) and issubclass(thing, ProjectOperator):
            yield "It takes the [shared arguments](#shared-arguments)."


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    "assertion-keys.md": assertion_keys,
    "settings.md": settings,
    "metrics.md": metrics,
    "commands.md": commands,
    "operators.md": airflow_classes,
}


def page(name: str) -> str:
    return "\n\n".join([*PAGES[name](), NOTICE]) + "\n"


if __name__ == "__main__":
    for name in PAGES:
        (FOLDER / name).write_text(page(name), encoding="utf-8")
