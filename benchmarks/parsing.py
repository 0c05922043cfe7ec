"""How long Airflow takes to parse many monitor files: `python -m benchmarks.parsing [COUNT ...]`."""

import json
import sys

from benchmarks.common import PROJECT, cold_home, print_table
from demo.stack import Stack

_MONITOR = """
reference: {{connection: warehouse, table: baseline_{number}}}
current:
  connection: warehouse
  query: select * from orders_{number} where day >= :data_interval_start and day < :data_interval_end
schedule: "{minute} 6 * * *"
target: returned
alerts: [{{connection: slack}}]
"""
# Airflow's own import is left out: the DAG processor and the workers fork with it loaded.
_PARSE = """
import json, os, sys, time
import airflow.sdk
from airflow.dag_processing.dagbag import DagBag
if sys.argv[2]:
    os.environ["_AIRFLOW_PARSING_CONTEXT_DAG_ID"] = sys.argv[2]
wall, cpu = time.perf_counter(), time.process_time()
bag = DagBag(sys.argv[1])
assert not bag.import_errors, bag.import_errors
tasks = sum(len(dag.tasks) for dag in bag.dags.values())
print(json.dumps([len(bag.dags), tasks, round(time.perf_counter() - wall, 2), round(time.process_time() - cpu, 2)]))
"""
_CASES = {
    "The DAG processor, monitors.py": ("monitors.py", ""),
    "The DAG processor, broken_monitors.py": ("broken_monitors.py", ""),
    "A worker, before a task": ("monitors.py", "orders_0"),
}


def _rows(count: int) -> list[list[object]]:
    with cold_home() as home:
        stack, rows = Stack(home), []
        stack.initialise()
        for number in range(count):
            text = _MONITOR.format(number=number, minute=number % 60)
            (home / "monitors" / f"orders_{number}.yaml").write_text(text)
        for case, (file, dag) in _CASES.items():
            if not stack.run("parse", sys.executable, "-c", _PARSE, str(PROJECT / "dags" / file), dag):
                raise SystemExit(stack.log("parse").read_text())
            rows.append([count, case, *json.loads(stack.log("parse").read_text().splitlines()[-1])])
        return rows


if __name__ == "__main__":
    counts = [*map(int, sys.argv[1:])] or [200]
    header = ["Monitor files", "Who parses", "DAGs", "Tasks", "Seconds", "CPU seconds"]
    print_table(header, [row for count in counts for row in _rows(count)])
