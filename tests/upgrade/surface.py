"""Lists the public classes, functions, commands and flags of whichever version of the package is imported."""

import inspect
import re
from importlib import import_module

from tests.support.command import invoke

_PACKAGE = "airflow_dq_provider"
_MODULES = ("operators", "sensors", "hooks", "notifications", "factory")


def public_surface():
    """Return ``offers``, which a later release may only add to, and ``requires``, which it may only take from."""
    offers, requires = list(_commands()), {}
    for name, value in _exports():
        offers += [f"{name} templates {field}" for field in getattr(value, "template_fields", ())]
        for label, parameters in _callables(name, value):
            offers += [label, *_arguments(label, parameters)]
            requires[label] = sorted(one.name for one in parameters if one.default is one.empty)
    return {"offers": sorted(set(offers)), "requires": requires}


def _exports():
    yield "triggers.TableChangeTrigger", import_module(f"{_PACKAGE}.triggers").TableChangeTrigger
    for name in _MODULES:
        module = import_module(f"{_PACKAGE}.{name}")
        yield from ((f"{name}.{export}", getattr(module, export)) for export in module.__all__)


def _callables(name, value):
    if not inspect.isclass(value):
        yield name, _parameters(value)
        return
    ours = [base for base in reversed(value.__mro__) if base.__module__.startswith(_PACKAGE)]
    constructors = [base.__init__ for base in ours if "__init__" in vars(base)]
    yield name, list({one.name: one for constructor in constructors for one in _parameters(constructor)}.values())
    if name.startswith("hooks."):
        for method in sorted({method for base in ours for method in vars(base) if not method.startswith("_")}):
            if inspect.isroutine(getattr(value, method)):
                yield f"{name}.{method}", _parameters(getattr(value, method))


def _parameters(function):
    found = inspect.signature(function).parameters.values()
    return [one for one in found if one.name != "self" and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]


def _arguments(label, parameters):
    for position, one in enumerate(parameters, 1):
        default = "" if one.default is one.empty else f"={one.default!r}"
        yield f"{label}({one.name}{default})"
        if one.kind is not one.KEYWORD_ONLY:
            yield f"{label} takes {one.name} in position {position}"


def _commands(*words):
    """Yield each command, flag and choice that ``--help`` shows."""
    command, ran = " ".join(["airflow-dq", *words]), invoke(*words, "--help")
    assert ran.status == 0, ran.err
    options, _, commands = ran.out.partition("\nOptions:\n")[2].partition("\nCommands:\n")
    yield command
    for usage in re.findall(r"^  (-\S+(?: \S+)*)", options, re.MULTILINE):
        choices = [choice for listed in re.findall(r"\[(\S+)\]", usage) for choice in listed.split("|")]
        for flag in re.findall(r"(?<!\S)--?[\w-]+", usage):
            yield from (f"{command} {flag} {choice}".strip() for choice in ["", *choices])
    for name in re.findall(r"^  (\S+)", commands, re.MULTILINE):
        yield from _commands(*words, name)
