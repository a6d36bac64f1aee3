"""``make airflow``: Airflow 3 with the example DAGs, on a sandbox that holds the example shop and its mart."""

from __future__ import annotations

import math
import os
import shlex
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from airflow_dq_provider.sandbox import Sandbox
from tests.support.stack import Stack

DAGS = Path(__file__).parents[1] / "dags"
SETTINGS = {
    "AIRFLOW__DQ_PROVIDER__PROJECTS": "shop",
    "AIRFLOW__DQ_PROVIDER__PAGE_CACHE_SECONDS": "5",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "30",
}
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def stop(*_: object) -> None:
    """Once only, since a second Ctrl-C would cut the tidying short and leave components running."""
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    # The shell's own settings could lead this Airflow to a real database, secrets backend or warehouse.
    for name in [name for name in os.environ if name.startswith("AIRFLOW_")]:
        del os.environ[name]
    for ending in ENDINGS:
        signal.signal(ending, stop)
    print("Starting Airflow, which takes about half a minute.", flush=True)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="airflow-dq-") as home, Sandbox() as sandbox:
        for project in ("shop", "mart"):
            sandbox.load(str(DAGS / project / "load.sql"))
        variables = Path(home, "sandbox.sh")
        variables.write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in sandbox.environment.items()))
        with Stack(home, DAGS, **sandbox.environment, **SETTINGS) as stack:
            print(
                f"Airflow:  {stack.url}\nLogin:    admin\nPassword: {stack.password}\n\n"
                "Trigger nightly_dmf_sync, and then open Data quality in the menu.\n"
                "checked_load passes for the logical date 2026-03-02, and blocks on a day without orders, like today.\n"
                "landing_file checks a CSV file, loads it into DuckDB and checks the table.\n"
                f"To reach the same sandbox from a shell: source {variables}\n"
                "Ctrl-C stops it all, and discards its data.",
                flush=True,
            )
            stack.until(lambda: False, "Ctrl-C, since a component has died", seconds=math.inf)


if __name__ == "__main__":
    main()
