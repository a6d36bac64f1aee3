"""Results as JUnit XML, for CI servers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from airflow_dq_provider.metrics.wording import describe_groups
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.result import Result, Status, distinct_names

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_GROUPS_LISTED = 100
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def to_junit(command: str, results: Sequence[Result], problems: Sequence[Problem]) -> str:
    """A suite for each table. What blocks nothing, such as a warning, is a skipped test with its message."""
    root = Element("testsuites", name=f"airflow-dq {command}")
    by_table: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_table[str(result.assertion.entity.table)].append(result)
    names = distinct_names(one.assertion for one in results)
    for table, own in by_table.items():
        suite = SubElement(root, "testsuite", name=_clean(table))
        for result in own:
            place = result.assertion.location
            case = _case(suite, table, names[result.assertion.id], file=_clean(place.file), line=str(place.line))
            if tag := _tag(result):
                child = SubElement(case, tag, type=result.status.value, message=_clean(result.verdict.message))
                child.text = _clean(_explanation(result))
    if errors := [problem for problem in problems if problem.level == "error"]:
        suite = SubElement(root, "testsuite", name="problems")
        for problem in errors:
            SubElement(
                _case(suite, "problems", str(problem.location or command)), "error", message=_clean(problem.message)
            )
    for element in (root, *root):
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in _COUNTS.items()}
    indent(root)
    # Character references keep it right whatever encoding the console has.
    body = tostring(root, encoding="unicode").encode("ascii", "xmlcharrefreplace").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'


def _explanation(result: Result) -> str:
    groups = describe_groups(result.assertion, result.verdict, _GROUPS_LISTED)
    return result.explain() + ("\n    ".join(["\n  failing groups:", *groups]) if groups else "")


def _tag(result: Result) -> str | None:
    if result.status is Status.ERROR and not result.mute:
        return "error"
    if result.blocks:
        return "failure"
    return None if result.status is Status.PASS else "skipped"


def _case(suite: Element, classname: str, name: str, **others: str) -> Element:
    return SubElement(suite, "testcase", {"classname": _clean(classname), "name": _clean(name), **others})


def _clean(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
