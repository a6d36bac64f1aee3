"""Finds a project's files and reads them, reporting every problem at once."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.entity import Dependency
from airflow_dq_provider.model.errors import InvalidInputError, invalid, raise_on_errors
from airflow_dq_provider.model.problems import Location, Problem, UnsupportedCheck, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.spec.collected import dependencies_in, read_collected, with_downstream
from airflow_dq_provider.spec.entries import MAX_ASSERTIONS, TOO_MANY, EntryReader, TextBudget
from airflow_dq_provider.spec.given_files import unread_file_problems
from airflow_dq_provider.spec.imported import read_includes
from airflow_dq_provider.spec.importers.registry import foreign_file_message
from airflow_dq_provider.spec.includes import Include, reached_from, within_project
from airflow_dq_provider.spec.nodes import Members, Node, node_of, parse_documents
from airflow_dq_provider.spec.placement import place
from airflow_dq_provider.spec.project_files import SETTINGS_FILES, check_exists, find_settings, yaml_files
from airflow_dq_provider.spec.publications import PUBLICATION, clashes, read_publication
from airflow_dq_provider.spec.routes import route_warnings
from airflow_dq_provider.spec.rules import RULES, RuleBook
from airflow_dq_provider.spec.selection import choose
from airflow_dq_provider.spec.settings import DEFAULTS, VERSION, Options, configure, given_include, without_extensions
from airflow_dq_provider.spec.shapes import TEXT, Record, Shape, child, list_of, members_of
from airflow_dq_provider.spec.slips import declared_type_warnings, near_miss_warnings, urn_warnings
from airflow_dq_provider.spec.text import read_text
from airflow_dq_provider.spec.wildcards import TableFinder, expand, unchecked_target_warnings

Subject = Literal["assertion", "publication", "assertion or publication"]
_ENTRY = Shape(lambda node, _: node, {"$ref": "#/definitions/assertion"})
DOCUMENT = Record(
    {
        "version": VERSION,
        "namespace": TEXT.about("Accepted for DataHub's sake. It has no effect."),
        "defaults": DEFAULTS,
        "rules": RULES,
        "assertions": list_of(_ENTRY, may_be_empty=True).about("The checks."),
        "publications": list_of(Shape(lambda node, _: node, PUBLICATION.schema), may_be_empty=True).about(
            "Tables and views that readers see only after they pass their checks."
        ),
    },
    ("version",),
)


def load_project(
    path: Path, options: Options | None = None, subject: Subject = "assertion", find: TableFinder | None = None
) -> Project:
    """Load a file or a folder. If there is any error, raise ``InvalidInputError`` with all errors and warnings.

    ``subject`` is what each pattern of the selection must match. For publications the whole project is read, and the
    path only selects among them: otherwise an assertion in another file could not block a publication.
    Without ``find``, an entity such as ``sales.raw.*`` stays one assertion.
    """
    options = options or Options()
    path = path.parent if path.name in SETTINGS_FILES and path.is_file() else path
    problems: list[Problem] = []
    check_exists(path)
    settings_file = find_settings(path if path.is_dir() else path.parent)
    root = settings_file.parent if settings_file else path
    is_part = path.resolve() != root.resolve()
    configuration = configure(settings_file, options, problems)
    named, files, includes = _sources(path, root, configuration.includes, options, subject, problems)
    rules = RuleBook(problems, lambda: _rule_definitions(files, settings_file, configuration.includes, problems))
    reader = EntryReader(
        configuration.settings, configuration.renames, configuration.defaults, problems, {}, TextBudget(), rules
    )
    dependencies: list[Dependency] = []
    with _without_garbage_collection():
        read, publications = _read_files(files, reader)
        imported = list(read_includes(includes, reader, dependencies))
    read += [assertion for assertion, _ in imported]
    if len(read) > MAX_ASSERTIONS:
        raise invalid(read[MAX_ASSERTIONS].location, TOO_MANY)
    loaded, unexpanded, unlisted = _with_tables(read, reader, find, options, subject)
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
        collected = read_collected(options.collected)
        loaded = with_downstream(loaded, publications, collected)
        dependencies += dependencies_in(collected)
    named_publications = [one for one in publications if Path(one.location.file) in named]
    if subject == "publication" and not named_publications:
        raise invalid(None, f"{path} holds no publications. List them under 'publications'.")
    if not loaded and (subject == "assertion" or not named_publications):
        problems.append(
            warning(Location(str(files[0] if files else path)), f"{path} holds no assertions, so nothing is checked.")
        )
    selected, chosen = _select(loaded, named_publications, options, subject, problems, unexpanded)
    if subject == "publication" and find:
        problems += unchecked_target_warnings(chosen, reader.wildcards, loaded)
    if subject == "publication" or not is_part:  # Otherwise a target's assertions may be in a file that was not read.
        problems += near_miss_warnings(chosen, publications, loaded)
    problems += configuration.renames.unused_rule_problems()
    if not (is_part or unexpanded or options.from_format):
        problems += route_warnings(configuration.settings.alerts, loaded)
    partial = unlisted or _why_partial(path, settings_file, configuration.settings.project, options)
    partial = partial or _why_some_unread(configuration.includes, options, problems)
    warnings = raise_on_errors(problems, strict=options.strict)
    return Project(
        *(configuration.settings, tuple(loaded), selected, partial, warnings, tuple(publications), chosen),
        strict=options.strict,
        imported={assertion.id: keys for assertion, keys in imported},
        dependencies=tuple(dependencies),
    )


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Reading makes millions of objects and no cycles. Searching them for cycles would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _sources(
    path: Path, root: Path, declared: Sequence[Include], options: Options, subject: Subject, problems: list[Problem]
) -> tuple[list[Path], list[Path], Sequence[Include]]:
    """Return our YAML files at the path, all of our YAML files that the run must read, and the includes to read."""
    if options.from_format:
        return [], [], [given_include(path, options)]
    inner = within_project(declared, root)
    foreign = [one.path for one in inner]
    files = named = yaml_files(path, problems, foreign)
    is_whole = path.resolve() == root.resolve()
    includes = declared if is_whole or subject == "publication" else reached_from(path, inner)
    if not (named or includes or problems):
        raise invalid(None, f"{path} holds no *.yml or *.yaml file of assertions. Check the path.")
    if subject == "publication" and not is_whole:
        known = {file.resolve() for file in named}
        files = [*named, *(file for file in yaml_files(root, problems, foreign) if file.resolve() not in known)]
    return named, files, includes


def load_entries(entries: Sequence[Any], options: Options, find: TableFinder | None = None) -> Project:
    """Load assertions that are given as Python values. An error's line number is the entry's position in the list."""
    if isinstance(entries, (str, bytes, Mapping)) or not isinstance(entries, Iterable) or not entries:
        raise invalid(None, "assertions must be a list with an entry for each, such as [{'entity': ..., 'type': ...}].")
    if options.from_format:
        raise invalid(None, "from_format is for a path, and these assertions are a list. Leave it out.")
    problems: list[Problem] = []
    configuration = configure(None, options, problems)
    reader = EntryReader(configuration.settings, configuration.renames, {}, problems)
    loaded = [
        one for at, entry in enumerate(entries, 1) for one in reader.read(node_of(entry, Location("assertions", at)))
    ]
    loaded, unexpanded, _ = _with_tables(loaded, reader, find, options, "assertion")
    problems += [*_duplicate_ids(loaded), *declared_type_warnings(loaded), *urn_warnings(loaded)]
    problems += place(loaded, configuration.settings.style).problems
    raise_on_errors(problems)
    problems += unread_file_problems(configuration, loaded)
    dependencies: list[Dependency] = []
    if options.collected:
        collected = read_collected(options.collected)
        loaded, dependencies = with_downstream(loaded, (), collected), dependencies_in(collected)
    selected, _ = _select(loaded, [], options, "assertion", problems, unexpanded)
    warnings = raise_on_errors(problems, strict=options.strict)
    return Project(
        *(configuration.settings, tuple(loaded), selected, "it has no files", warnings),
        strict=options.strict,
        dependencies=tuple(dependencies),
    )


def _with_tables(
    loaded: list[Assertion], reader: EntryReader, find: TableFinder | None, options: Options, subject: Subject
) -> tuple[list[Assertion], set[str], str | None]:
    """Replace each selected pattern, such as ``sales.raw.*``, with an assertion for each matching table.

    Also return the ids of the patterns that were not expanded and, if a schema could not be listed, the reason why the
    run does not see the whole project.
    """
    wildcards, problems = reader.wildcards, reader.problems
    unexpanded = {wildcard.assertion.id for wildcard in wildcards}
    if not wildcards or not find:
        return loaded, unexpanded, None
    raise_on_errors([*problems, *_duplicate_ids(loaded)])  # Bad files are reported before anything connects.
    if subject != "publication":
        reached = {one.id for one in choose(loaded, options.select, options.exclude, [], unexpanded=unexpanded)}
        wildcards = [wildcard for wildcard in wildcards if wildcard.assertion.id in reached]
    loaded, unlisted = expand(loaded, wildcards, find, reader.settings, problems)
    if len(loaded) > MAX_ASSERTIONS:
        raise invalid(loaded[MAX_ASSERTIONS].location, TOO_MANY)
    unexpanded -= {wildcard.assertion.id for wildcard in wildcards} - unlisted.keys()
    partial = None
    for assertion in (wildcard.assertion for wildcard in wildcards if wildcard.assertion.id in unlisted):
        if subject == "publication":  # Its targets would be published without these assertions.
            raise unlisted[assertion.id]
        partial = f"the tables of {assertion.entity.table} could not be listed"
        problems.append(warning(None, f"{partial}: {unlisted[assertion.id]}"))
    return loaded, unexpanded, partial


def _rule_definitions(
    files: list[Path], settings_file: Path | None, includes: Sequence[Include], problems: list[Problem]
) -> Iterator[Members]:
    """Yield the ``rules`` of each file of the project, even of those that this run does not otherwise read."""
    others = []
    if settings_file:
        foreign = [one.path for one in within_project(includes, settings_file.parent)]
        others = [settings_file, *yaml_files(settings_file.parent, [], foreign)]
    by_real_path: dict[Path, Path] = {}
    for file in (*files, *others):
        by_real_path.setdefault(file.resolve(), file)
    for file in sorted(by_real_path.values(), key=Path.resolve):
        try:
            text = read_text(file)
            documents = parse_documents(text, str(file), problems) if "rules" in text else []
        except InvalidInputError as error:
            problems += error.problems
            continue
        for document in documents:
            if (rules := child(document, "rules")) is not document and isinstance(rules.value, dict):
                yield rules.value


def _read_files(files: list[Path], reader: EntryReader) -> tuple[list[Assertion], list[Publication]]:
    assertions: list[Assertion] = []
    publications: list[Publication] = []
    for item in (item for file in files for item in _read_file(file, reader)):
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
    unexpanded: set[str],
) -> tuple[tuple[Assertion, ...], tuple[Publication, ...]]:
    patterns = options.select, options.exclude
    if subject == "publication":
        return tuple(assertions), choose(publications, *patterns, problems, subject)
    pool: list[Assertion | Publication] = [*assertions, *(() if subject == "assertion" else publications)]
    chosen = choose(pool, *patterns, problems, subject if publications else "assertion", unexpanded)
    selected = tuple(item for item in chosen if isinstance(item, Assertion))
    if selected and not any(assertion.enabled for assertion in selected):
        message = "every selected assertion has 'enabled: false', so nothing is checked."
        problems.append(warning(selected[0].location, message))
    return selected, choose(publications, *patterns, [])


def _read_file(file: Path, reader: EntryReader) -> Iterator[Assertion | Publication]:
    problems = reader.problems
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
        yield from _read_document(document, reader)


def _read_document(document: Node, reader: EntryReader) -> Iterator[Assertion | Publication]:
    """Yield a document's assertions and publications. Its ``defaults`` are added to the project's in ``reader``."""
    problems = reader.problems
    top_level = document.value if isinstance(document.value, dict) else {}
    if foreign := foreign_file_message({key: node.value for key, (_, node) in top_level.items()}):
        problems.append(Problem(document.location, foreign))
        return
    try:
        members = without_extensions(members_of(document, "the file", "version: 1, assertions: [...]"))
    except InvalidInputError as error:
        problems += error.problems
        return
    values = DOCUMENT.collect(members, document, "the file", problems)
    if members.keys() <= DOCUMENT.keys.keys() - {"assertions", "publications", "rules"}:
        problems.append(Problem(document.location, "the file needs 'assertions'. Add the list, even if it is empty."))
    if reader.rules:
        reader.rules.check(values.get("rules", ()))
    for node in values.pop("publications", ()):
        if publication := read_publication(node, reader.settings, reader.renames, reader.budget, problems):
            yield publication
    # Use the defaults even if they have errors, or every entry would also be reported as lacking their keys.
    own_defaults = members["defaults"][1].value if "defaults" in members else {}
    reader = replace(reader, defaults=reader.defaults | (own_defaults if isinstance(own_defaults, dict) else {}))
    # To save memory, free each entry's YAML nodes as soon as it has been read.
    entries = list(reversed(values.pop("assertions", ())))
    members.clear()
    document.value = ""
    while entries:
        yield from reader.read(entries.pop())


def _duplicate_ids(assertions: list[Assertion]) -> Iterator[Problem]:
    first: dict[str, Assertion] = {}
    for assertion in assertions:
        if (other := first.setdefault(assertion.id, assertion)) is assertion:
            continue
        fault = f"this has the same id as {other.location}"
        advice = "Add a 'name' to tell them apart (or, where 'id_raw' is given, change that)"
        if other.location == assertion.location:
            fault = f"this gives {assertion.entity.table} two assertions with the same id"
            advice = "Remove the repeat or, in a rule, give each entry its own 'id_raw'"
        if "id" in assertion.places:
            advice = "Give each its own 'id', or remove that and add a 'name'"
        yield Problem(assertion.location, f"{fault} ({assertion.id}). {advice}.")


def _why_some_unread(declared: Sequence[Include], options: Options, problems: list[Problem]) -> str | None:
    if options.from_format and declared:
        return "--from leaves out what dq.yml includes"
    unread = (one for one in problems if isinstance(one, UnsupportedCheck) and one.is_whole_file)
    return next((f"{one.name} could not be read" for one in unread), None)


def _why_partial(path: Path, settings_file: Path | None, project: str | None, options: Options) -> str | None:
    if not project:
        return "no project is named"
    if options.select or options.exclude:
        return "only some assertions are selected"
    if settings_file and path.resolve() != settings_file.parent.resolve():
        return f"{path} is only a part of the project in {settings_file.parent}"
    return None
