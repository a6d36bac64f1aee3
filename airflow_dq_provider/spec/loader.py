"""Finds a project's files and reads them, reporting every problem at once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import InvalidInputError, invalid, raise_on_errors
from airflow_dq_provider.model.problems import Location, Problem, suggest, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.spec.collected import with_downstream
from airflow_dq_provider.spec.entries import MAX_ASSERTIONS, TOO_MANY, EntryReader, TextBudget
from airflow_dq_provider.spec.given_files import unread_file_problems
from airflow_dq_provider.spec.nodes import Node, node_of, parse_documents
from airflow_dq_provider.spec.placement import place
from airflow_dq_provider.spec.publications import PUBLICATION, clashes, read_publication
from airflow_dq_provider.spec.selection import choose
from airflow_dq_provider.spec.settings import (
    DEFAULTS,
    SETTINGS_FILES,
    VERSION,
    Configuration,
    Options,
    configure,
    find_settings,
    without_extensions,
)
from airflow_dq_provider.spec.shapes import TEXT, Record, Shape, list_of, members_of
from airflow_dq_provider.spec.slips import declared_type_warnings, near_miss_warnings, urn_warnings
from airflow_dq_provider.spec.text import read_text

Subject = Literal["assertion", "publication", "assertion or publication"]
_ENTRY = Shape(lambda node, _: node, {"$ref": "#/definitions/assertion"})
DOCUMENT = Record(
    {
        "version": VERSION,
        "namespace": TEXT.about("Accepted for DataHub's sake. It has no effect."),
        "defaults": DEFAULTS,
        "assertions": list_of(_ENTRY, may_be_empty=True),
        "publications": list_of(Shape(lambda node, _: node, PUBLICATION.schema), may_be_empty=True),
    },
    ("version",),
)


def load_project(path: Path, options: Options | None = None, subject: Subject = "assertion") -> Project:
    """Load a file or a folder. If there is any error, raise ``InvalidInputError`` with all errors and warnings.

    ``subject`` is what each pattern of the selection must match. For publications the whole project is read, and the
    path only selects among them: otherwise an assertion in another file could not block a publication.
    """
    options = options or Options()
    path = path.parent if path.name in SETTINGS_FILES and path.is_file() else path
    problems: list[Problem] = []
    files = named = _files(path, problems)
    settings_file = find_settings(path if path.is_dir() else path.parent)
    is_part = settings_file and path.resolve() != settings_file.parent.resolve()
    if subject == "publication" and settings_file and is_part:
        known = {file.resolve() for file in named}
        files = [*named, *(file for file in _files(settings_file.parent, problems) if file.resolve() not in known)]
    configuration = configure(settings_file, options, problems)
    loaded, publications = _read_files(files, configuration, problems)
    problems += [
        *_duplicate_ids(loaded),
        *clashes(publications),
        *declared_type_warnings(loaded),
        *urn_warnings(loaded),
    ]
    problems += place(loaded, configuration.settings.style).problems
    raise_on_errors(problems)
    problems += unread_file_problems(configuration, loaded)
    if options.collected:
        loaded = with_downstream(loaded, publications, options.collected)
    named_publications = [one for one in publications if Path(one.location.file) in named]
    if subject == "publication" and not named_publications:
        raise invalid(None, f"{path} holds no publications. List them under 'publications'.")
    if not loaded and (subject == "assertion" or not named_publications):
        problems.append(warning(Location(str(files[0])), f"{path} holds no assertions, so nothing is checked."))
    selected, chosen = _select(loaded, named_publications, options, subject, problems)
    if subject == "publication" or not is_part:  # Otherwise a target's assertions may be in a file that was not read.
        problems += near_miss_warnings(chosen, publications, loaded)
    problems += configuration.renames.unused_rule_problems()
    partial = _why_partial(path, settings_file, configuration.settings.project, options)
    warnings = raise_on_errors(problems, strict=options.strict)
    return Project(
        configuration.settings, tuple(loaded), selected, partial, warnings, tuple(publications), chosen, options.strict
    )


def load_entries(entries: Sequence[Any], options: Options) -> Project:
    """Load assertions that are given as Python values. An error's line number is the entry's position in the list."""
    if isinstance(entries, (str, bytes, Mapping)) or not isinstance(entries, Iterable) or not entries:
        raise invalid(None, "assertions must be a list with an entry for each, such as [{'entity': ..., 'type': ...}].")
    problems: list[Problem] = []
    configuration = configure(None, options, problems)
    reader = EntryReader(configuration.settings, configuration.renames, {}, problems)
    loaded = [
        one for at, entry in enumerate(entries, 1) for one in reader.read(node_of(entry, Location("assertions", at)))
    ]
    problems += [*_duplicate_ids(loaded), *declared_type_warnings(loaded), *urn_warnings(loaded)]
    problems += place(loaded, configuration.settings.style).problems
    raise_on_errors(problems)
    problems += unread_file_problems(configuration, loaded)
    if options.collected:
        loaded = with_downstream(loaded, (), options.collected)
    selected, _ = _select(loaded, [], options, "assertion", problems)
    warnings = raise_on_errors(problems, strict=options.strict)
    return Project(configuration.settings, tuple(loaded), selected, "it has no files", warnings, strict=options.strict)


def _read_files(
    files: list[Path], configuration: Configuration, problems: list[Problem]
) -> tuple[list[Assertion], list[Publication]]:
    assertions: list[Assertion] = []
    publications: list[Publication] = []
    budget = TextBudget()
    for item in (item for file in files for item in _read_file(file, configuration, budget, problems)):
        if isinstance(item, Publication):
            publications.append(item)
            continue
        assertions.append(item)
        if len(assertions) > MAX_ASSERTIONS:
            raise invalid(item.location, TOO_MANY)
    return assertions, publications


def _select(
    assertions: list[Assertion],
    publications: list[Publication],
    options: Options,
    subject: Subject,
    problems: list[Problem],
) -> tuple[tuple[Assertion, ...], tuple[Publication, ...]]:
    patterns = options.select, options.exclude
    if subject == "publication":
        return tuple(assertions), choose(publications, *patterns, problems, subject)
    pool: list[Assertion | Publication] = [*assertions, *(() if subject == "assertion" else publications)]
    chosen = choose(pool, *patterns, problems, subject if publications else "assertion")
    selected = tuple(item for item in chosen if isinstance(item, Assertion))
    if selected and not any(assertion.enabled for assertion in selected):
        message = "every selected assertion has 'enabled: false', so nothing is checked."
        problems.append(warning(selected[0].location, message))
    return selected, choose(publications, *patterns, [])


def _files(path: Path, problems: list[Problem]) -> list[Path]:
    if not path.exists():
        siblings = [str(sibling) for sibling in path.parent.glob("*")]
        raise invalid(None, f"{path} does not exist.{suggest(str(path), siblings, most=0)}")
    if not path.is_dir():
        return [path]

    def unreadable(error: OSError) -> None:
        # Skipping a folder silently would make its assertions look deleted.
        problems.append(Problem(Location(str(error.filename)), f"cannot be read: {error.strerror}."))

    files, visited = [], set()
    for root, folders, names in os.walk(path, onerror=unreadable, followlinks=True):
        folder = Path(root)
        visited.add(folder.resolve())
        # Hidden folders hold tools' own files, and a Kubernetes volume keeps a second copy of each file in one.
        folders[:] = sorted(name for name in folders if name[0] != "." and (folder / name).resolve() not in visited)
        for name in sorted(names):
            if name in SETTINGS_FILES and folder != path:
                message = f"this marks another project inside {path}. Run on {folder} by itself, or move it out."
                problems.append(Problem(Location(str(folder / name)), message))
            elif name[0] != "." and name not in SETTINGS_FILES and name.lower().endswith((".yml", ".yaml")):
                files.append(folder / name)
    if not files and not problems:
        raise invalid(None, f"{path} holds no *.yml or *.yaml file of assertions. Check the path.")
    return files


def _read_file(
    file: Path, configuration: Configuration, budget: TextBudget, problems: list[Problem]
) -> Iterator[Assertion | Publication]:
    try:
        documents = [node for node in parse_documents(read_text(file), str(file), problems) if not node.is_null]
    except InvalidInputError as error:
        problems += error.problems
        return
    if not documents:
        # A failed export leaves such a file, and it must not read as "nothing to check" or "remove everything".
        problems.append(
            Problem(Location(str(file)), "the file is empty. Delete it, or write 'version: 1' and 'assertions: []'.")
        )
    for document in documents:
        yield from _read_document(document, configuration, budget, problems)


def _read_document(
    document: Node, configuration: Configuration, budget: TextBudget, problems: list[Problem]
) -> Iterator[Assertion | Publication]:
    try:
        members = without_extensions(members_of(document, "the file", "version: 1, assertions: [...]"))
    except InvalidInputError as error:
        problems += error.problems
        return
    values = DOCUMENT.collect(members, document, "the file", problems)
    if members.keys() <= DOCUMENT.keys.keys() - {"assertions", "publications"}:
        problems.append(Problem(document.location, "the file needs 'assertions'. Add the list, even if it is empty."))
    for node in values.pop("publications", ()):
        if publication := read_publication(node, configuration.settings, configuration.renames, budget, problems):
            yield publication
    # Use the defaults even if they have errors, or every entry would also be reported as lacking their keys.
    own_defaults = members["defaults"][1].value if "defaults" in members else {}
    defaults = configuration.defaults | (own_defaults if isinstance(own_defaults, dict) else {})
    reader = EntryReader(configuration.settings, configuration.renames, defaults, problems, budget=budget)
    # To save memory, free each entry's YAML nodes as soon as it has been read.
    entries = list(reversed(values.pop("assertions", ())))
    members.clear()
    document.value = ""
    while entries:
        yield from reader.read(entries.pop())


def _duplicate_ids(assertions: list[Assertion]) -> Iterator[Problem]:
    first: dict[str, Assertion] = {}
    for assertion in assertions:
        other = first.setdefault(assertion.id, assertion)
        if other is not assertion:
            advice = (
                "Give each its own 'id', or remove that and add a 'name'"
                if "id" in assertion.places
                else ("Add a 'name' to tell them apart (or, where 'id_raw' is given, change that)")
            )
            yield Problem(assertion.location, f"this has the same id as {other.location} ({assertion.id}). {advice}.")


def _why_partial(path: Path, settings_file: Path | None, project: str | None, options: Options) -> str | None:
    if not project:
        return "no project is named"
    if options.select or options.exclude:
        return "only some assertions are selected"
    if settings_file and path.resolve() != settings_file.parent.resolve():
        return f"{path} is only a part of the project in {settings_file.parent}"
    return None
