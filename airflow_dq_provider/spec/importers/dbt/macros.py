"""Tells which macro a test runs, and whether a project has put its own SQL in place of any part of it."""

from __future__ import annotations

import re

from airflow_dq_provider.spec.importers.dbt.manifest import DbtNode, Manifest

_PARENT_ADAPTERS = {"redshift": "postgres", "databricks": "spark"}
_CALLED_BY_EVERY_TEST = ("get_where_subquery",)
ASKS_FOR_COMMAND = re.compile(r"flags\.WHICH|invocation_args_dict\W+(get\W+)?which")
"""Jinja that can tell 'dbt test' from 'dbt compile'."""
ASKS_FOR_TIME_OR_ROWS = re.compile(r"run_started_at|datetime\.(\w+\.)?(now|utcnow|today)\(|run_query\(|load_result\(")


def _called_by(node: DbtNode) -> list[str]:
    """Some versions of dbt list a null among them."""
    return list(filter(None, node.get("depends_on", {}).get("macros", ())))


class Macros:
    def __init__(self, manifest: Manifest) -> None:
        adapters = [manifest.platform, *filter(None, [_PARENT_ADAPTERS.get(manifest.platform)])]
        self._macros = manifest.macros
        self._built_in = {"dbt", *(f"dbt_{adapter}" for adapter in adapters)}
        self._answers: dict[tuple[str, ...], str | None] = {}
        self._found: dict[tuple[object, ...], bool] = {}
        self._implementers: dict[str, set[str]] = {}
        """By a dispatched macro's name, the packages that implement it for this adapter."""
        for key in manifest.macros:
            _, package, name = key.split(".", 2)
            prefix, _, dispatched = name.partition("__")
            if dispatched and prefix in ("default", *adapters):
                self._implementers.setdefault(dispatched, set()).add(package)

    def unchanged_test(self, test: DbtNode) -> str | None:
        """Return the test's macro, such as ``dbt.not_null``, unless another package overrides any part of it."""
        key = (test["test_metadata"]["name"], *_called_by(test))
        if key not in self._answers:
            self._answers[key] = self._unchanged_test(*key)
        return self._answers[key]

    def _unchanged_test(self, name: str, *called: str) -> str | None:
        own = [key for key in called if key.endswith(f".test_{name}")]
        if len(own) != 1:
            return None
        package = own[0].split(".")[1]
        reached = self._reached([*own, *(key for key in called if key.endswith(_CALLED_BY_EVERY_TEST))])
        names = {*_CALLED_BY_EVERY_TEST, *(key.split(".", 2)[2] for key in reached)}
        # The 'dispatch' setting is not in the manifest, so any package's implementation may be the one that is used.
        packages = {key.split(".")[1] for key in reached}.union(*(self._implementers.get(name, ()) for name in names))
        return f"{package}.{name}" if packages <= {package, *self._built_in} else None

    def _reached(self, keys: list[str]) -> list[str]:
        """Return the macros, and all that they call."""
        reached = list(keys)
        for key in reached:
            reached += set(_called_by(self._macros.get(key, {}))).difference(reached)
        return reached

    def jinja_has(self, test: DbtNode, pattern: re.Pattern[str]) -> bool:
        """Whether the pattern is in the test's own text, its arguments, or any macro that it comes to call."""
        called = _called_by(test)
        if (key := (pattern, *called)) not in self._found:
            macros = (self._macros.get(one, {}).get("macro_sql", "") for one in self._reached(called))
            self._found[key] = any(map(pattern.search, macros))
        return self._found[key] or bool(pattern.search(f"{test.get('raw_code')} {test.get('test_metadata')}"))

    def overrides_verdicts(self, package: str | None) -> DbtNode | None:
        """Return the package's own version of the macro that turns a test's rows into its verdict."""
        keys = (key for key in self._macros if key.startswith(f"macro.{package}.") and key.endswith("get_test_sql"))
        return self._macros.get(next(keys, ""))
