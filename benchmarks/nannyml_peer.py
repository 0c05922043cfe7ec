"""NannyML's estimates, in an environment of its own: `python nannyml_peer.py FOLDER`."""

import json
import os
import sys
import time
import warnings
from pathlib import Path

os.environ["NML_DISABLE_USAGE_LOGGING"] = os.environ["NML_DISABLE_USER_ANALYTICS"] = "1"


def main(folder: Path) -> None:
    import nannyml
    import pandas as pd

    warnings.simplefilter("ignore")
    job = json.loads((folder / "job.json").read_text())
    reference, windows = pd.read_parquet(folder / "reference.parquet"), pd.read_parquet(folder / "windows.parquet")
    started = time.perf_counter()
    if job["metric"] == "mae":
        shared = {"feature_column_names": job["features"], "y_pred": "score", "tune_hyperparameters": False}
        estimator = nannyml.DLE(y_true="label", metrics=["mae"], chunk_number=1, **shared)
    else:
        reference, windows = (one.assign(chosen=(one["score"] > 0.5).astype(int)) for one in (reference, windows))
        shared = {"y_pred_proba": "score", "y_pred": "chosen", "problem_type": "classification_binary"}
        estimator = nannyml.CBPE(y_true="label", metrics=["roc_auc"], chunk_number=1, **shared)
    estimator.fit(reference)
    results = (estimator.estimate(rows.reset_index(drop=True)).to_df() for _, rows in windows.groupby("window"))
    estimates = [float(one[job["metric"], "value"].iloc[-1]) for one in results]
    (folder / "result.json").write_text(json.dumps({"estimates": estimates, "seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
