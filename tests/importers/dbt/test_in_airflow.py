"""A dbt project's tests in an operator and in the monitor DAGs, by `from_format` and by `include`."""

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from airflow_dq_provider.factory import monitor_dags
from airflow_dq_provider.operators import CheckAssertionsOperator
from tests.support.dbt import Manifest
from tests.support.tasks import context


@pytest.fixture
def project(duck, tmp_path):
    duck.execute("CREATE TABLE orders AS FROM (VALUES (1), (1)) t(id)")
    manifest = Manifest()
    orders = manifest.model("orders")
    manifest.test("not_null", orders, "id", name="present")
    manifest.test("unique", orders, "id", name="repeated")
    manifest.test("is_even", orders, "id", name="not_compiled", package="shop")
    return manifest.write(tmp_path / "warehouse")


def test_an_operator_runs_them_unless_one_cannot_be_carried_over(project, duck):
    def run(**arguments):
        task = CheckAssertionsOperator(task_id="task", path=project, from_format="dbt", conn_id=duck.conn, **arguments)
        return task.execute(context())

    with pytest.raises(AirflowFailException, match="not_compiled"):
        run()
    with pytest.raises(AirflowFailException, match="repeated"):
        run(skip_unsupported=True)
    assert run(skip_unsupported=True, select="present")["counts"]["pass"] == 1


@pytest.mark.parametrize("included", [False, True])
def test_a_monitor_runs_them_on_the_projects_schedule(project, duck, tmp_path, included):
    folder = tmp_path / "checks" if included else project
    folder.mkdir(exist_ok=True)
    include = "include: [{from: dbt, path: ../warehouse}]" if included else ""
    (folder / "dq.yml").write_text(f"project: shop\ndefaults: {{schedule: {{type: manual}}}}\n{include}")
    arguments = {} if included else {"from_format": "dbt"}
    (dag,) = monitor_dags(folder, conn_id=duck.conn, skip_unsupported=True, **arguments)
    assert dag.dag_id == "dq_shop_manual"
    with pytest.raises(AirflowFailException, match="repeated"):
        dag.tasks[0].execute(context())
