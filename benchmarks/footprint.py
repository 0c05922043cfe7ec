"""Time and memory of whole processes, each beside a baseline from the same run."""

import json
import sys

from benchmarks.common import DSDIFF, PROJECT, cold_home, data_file, measure, print_table
from demo.stack import Stack

EVIDENTLY = """
import sys, pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset
reference, current = map(pd.read_csv, sys.argv[1:3])
Report([DataDriftPreset()]).run(current, reference).save_html(sys.argv[3])
"""
PARSE = """
import json, sys, time
from airflow.dag_processing.dagbag import DagBag
started = time.perf_counter()
dags = len(DagBag().dags)
print(json.dumps([dags, time.perf_counter() - started, sorted({"pandas", "mlflow", "torch"} & set(sys.modules))]))
"""


def main() -> None:
    adult = [data_file(f"adult/adult_{part}.csv.gz") for part in ("train", "test")]
    with cold_home() as home:
        peer = measure(sys.executable, "-c", EVIDENTLY, *adult, home / "evidently.html")
    rows = [["Evidently's drift preset on Adult", f"{peer.seconds:.1f}", f"{peer.megabytes:.0f}", "1.0 × Evidently"]]
    audits = {
        "`segments` alone, without MLflow": ["--engines", "segments", "--no-mlflow"],
        "`checks`, `columns`, `map` and `neighbourhoods`": ["--engines", "checks,columns,map,neighbourhoods"],
        "every engine": [],
    }
    for name, options in audits.items():
        with cold_home():
            cost = measure(*DSDIFF, "audit", *adult, "--target", "income", *options)
        ratio = f"{cost.seconds / peer.seconds:.1f} × Evidently"
        rows.append([f"Adult, {name}", f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}", ratio])
    bare, helped = (
        min(measure(*run).seconds for _ in range(5)) for run in ([sys.executable, "-c", ""], [*DSDIFF, "--help"])
    )
    rows.append(["`dsdiff --help`", f"{helped:.2f}", "", f"{helped / bare:.1f} × starting Python"])
    print_table(["Work", "Seconds", "Peak MB", "Time against the baseline"], rows)

    with cold_home() as home:
        stack = Stack(home)
        stack.initialise()
        for number in range(20):
            (home / "monitors" / f"m{number}.yaml").write_text(
                (PROJECT / "dags" / "monitors" / "orders.yaml").read_text()
            )
        stack.run("parse", sys.executable, "-c", PARSE)
        dags, seconds, heavy = json.loads(stack.log("parse").read_text().splitlines()[-1])
    print(f"\nParsing {dags} monitor files took {seconds:.1f} s. Heavy imports: {heavy or 'none'}.")


if __name__ == "__main__":
    main()
