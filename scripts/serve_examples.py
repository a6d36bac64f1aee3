"""``make airflow``: Airflow 3 with the example DAGs, on a sandbox that holds the example shop and its mart."""

from __future__ import annotations

import math
import os
import shlex
import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from airflow_dq_provider.sandbox import Sandbox
from scripts.example_history import DAGS, load_examples
from tests.support.stack import Stack

SETTINGS = {
    "AIRFLOW__DQ_PROVIDER__PROJECTS": "shop,mart",
    "AIRFLOW__DQ_PROVIDER__PAGE_CACHE_SECONDS": "5",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "30",
}
ADVICE = """\
1. Trigger the DAG nightly_dmf_sync, and then open Data quality in the menu. It shows four weeks of results.
2. Trigger break_or_mend. It breaks some orders, so its check fails. The alert, with the cause, appears here.
3. Trigger break_or_mend again. It mends the orders, and a second alert says that they have recovered.

The other DAGs are examples to copy. Each describes itself under Dag Docs."""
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
    print("Starting Airflow, which takes about a minute.", flush=True)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="airflow-dq-") as home, Sandbox() as sandbox:
        with patch.dict(os.environ, sandbox.environment, AIRFLOW_HOME=str(Path(home, "setup"))):
            load_examples(sandbox)
        variables = Path(home, "sandbox.sh")
        variables.write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in sandbox.environment.items()))
        with Stack(home, DAGS, **sandbox.environment, **SETTINGS) as stack:
            print(
                f"Airflow:  {stack.url}\nLogin:    admin\nPassword: {stack.password}\n\n"
                f"{ADVICE}\n"
                f"To reach the same sandbox from a shell: source {variables}\n"
                "Ctrl-C stops it all, and discards its data.",
                flush=True,
            )
            stack.until(lambda: False, "Ctrl-C, since a component has died", seconds=math.inf)


if __name__ == "__main__":
    main()
