PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
BENCHMARKS ?= compile_speed check_speed tools_speed start_speed large_file sync_speed \
	deferred_sensors collect_speed learned_bounds page_speed import_speed \
	history_age unchanged_tables group_speed comparison_speed dbt_speed explain_accuracy quarantine_speed

export SNOWFLAKE_DISABLE_PLATFORM_DETECTION := true
export DATAHUB_TELEMETRY_ENABLED := false
export DO_NOT_TRACK := 1
export DBT_SEND_ANONYMOUS_USAGE_STATS := false
export SODA_CORE_TELEMETRY_ENABLED := false

.PHONY: install demo airflow test test-slow test-spark test-tools test-airflow2 test-install test-live lint docs reference bench lock clean

install: .venv/.installed

demo: install
	@$(BIN)/airflow-dq demo

airflow: install
	@$(BIN)/python -m scripts.serve_examples

test: install
	@$(BIN)/python -m compileall -q airflow_dq_provider
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: install .venv-fab/.installed
	$(BIN)/pytest -n 2 --dist loadfile -m 'slow and not spark'

test-spark: install
	$(BIN)/pytest -n 2 --dist loadfile -m spark tests

test-tools: install .venv-dbt/.installed .venv-soda/.installed
	$(BIN)/pytest -n 2 --dist loadfile -m tools tests/importers tests/docs

test-airflow2: .venv-airflow2/.installed
	.venv-airflow2/bin/pytest -n 2 --dist loadfile -m 'not spark' $(addprefix tests/,operators sensors triggers hooks factory dags/test_examples.py)

test-install: install
	$(BIN)/pytest -n 2 -m install tests/install

test-live: install
	$(BIN)/pytest --live -m 'not spark' tests/conformance

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build --strict --quiet

reference: install
	$(BIN)/python -m scripts.write_reference

bench: install $(if $(filter tools_speed,$(BENCHMARKS)),.venv-soda/.installed .venv-gx/.installed) \
		$(if $(filter dbt_speed,$(BENCHMARKS)),.venv-dbt/.installed)
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

lock: | $(UV)
	$(UV) lock
	$(UV) pip compile --quiet pyproject.toml .ci/airflow2.in --extra sandbox --extra postgres --extra openlineage \
		--python-version 3.11 --no-header --no-annotate --output-file .ci/airflow2.txt
	$(UV) sync --quiet --all-extras --python '>=3.11,<3.14'
	$(UV) pip install --dry-run --python .venv apache-airflow-providers-fab 2>&1 | sed -n 's/^ + //p' > .ci/fab.txt

clean:
	rm -rf .venv .venv-airflow2 .venv-dbt .venv-fab .venv-soda .venv-gx .tools .tools-compose

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --locked --all-extras --compile-bytecode --python '>=3.11,<3.14'
	@touch $@

.venv-airflow2/.installed: pyproject.toml .ci/airflow2.txt | $(UV)
	$(UV) venv --quiet --clear --python '>=3.11,<3.13' $(@D)
	$(UV) pip install --quiet --compile-bytecode --python $(@D) --requirement .ci/airflow2.txt --editable .
	@touch $@

# What the FAB auth manager needs beyond .venv. Only the API server that tests the page under FAB has it on its path.
.venv-fab/.installed: .ci/fab.txt .venv/.installed
	rm -rf $(@D)
	$(UV) pip install --quiet --compile-bytecode --python .venv --no-deps --target $(@D) --requirement $<
	@touch $@

# The tools that tests and benchmarks compare us with. Each gets our version of DuckDB, so that all run on one engine.
vpath %.txt .ci benchmarks/tools
.venv-dbt/.installed .venv-soda/.installed .venv-gx/.installed: .venv-%/.installed: %.txt .venv/.installed
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) pip freeze --quiet --python .venv | grep '^duckdb==' > $(@D)/overrides.txt
	$(UV) pip install --quiet --compile-bytecode --python $(@D) --requirement $< --overrides $(@D)/overrides.txt
	@touch $@
