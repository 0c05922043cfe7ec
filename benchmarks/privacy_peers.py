"""SDMetrics and Anonymeter, in an environment of their own: `python privacy_peers.py FOLDER TARGET`."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

ATTACKS = 500
SAMPLED_ROWS = 500  # NewRowSynthesis makes one query for each


def sdmetrics(real: pd.DataFrame, synthetic: pd.DataFrame, holdout: pd.DataFrame) -> dict[str, float]:
    from sdmetrics.single_table import DCROverfittingProtection, NewRowSynthesis

    special = {"customer_id": "id", "email": "email", "phone": "phone_number"}
    types = {name: special.get(name, "categorical" if real[name].dtype == object else "numerical") for name in real}
    columns = {"columns": {name: {"sdtype": sdtype} for name, sdtype in types.items()}}
    metadata = {"tables": {"table": columns}}
    return {
        "new_rows": NewRowSynthesis.compute(real, synthetic, metadata, "table", synthetic_sample_size=SAMPLED_ROWS),
        "overfitting_protection": DCROverfittingProtection.compute(
            real, synthetic, holdout, metadata, "table", num_rows_subsample=len(real)
        ),
    }


def anonymeter(real: pd.DataFrame, synthetic: pd.DataFrame, holdout: pd.DataFrame, target: str) -> dict[str, float]:
    """The lower end of each risk's 95% interval."""
    from anonymeter.evaluators import InferenceEvaluator, LinkabilityEvaluator, SinglingOutEvaluator

    sets, names = {"ori": real, "syn": synthetic, "control": holdout, "n_attacks": min(ATTACKS, len(real))}, [*real]
    evaluated = {
        "one value": SinglingOutEvaluator(**sets).evaluate("univariate"),
        "several values": SinglingOutEvaluator(**sets, max_attempts=20_000).evaluate("multivariate"),
        "linkage": LinkabilityEvaluator(**sets, aux_cols=(names[::2], names[1::2])).evaluate(n_jobs=1),
        "inference": InferenceEvaluator(**sets, aux_cols=[*{*names} - {target}], secret=target).evaluate(n_jobs=1),
    }
    return {name: round(float(one.risk().ci[0]), 3) for name, one in evaluated.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.random.seed(0)  # both peers draw from the global state
    frames = [
        pd.read_parquet(Path(sys.argv[1]) / f"{name}.parquet").rename(columns=lambda name: name.replace(".", "_"))
        for name in ("real", "synthetic", "holdout")
    ]
    frames = [frame.astype(dict.fromkeys(frame.select_dtypes("number"), float)) for frame in frames]
    print(json.dumps(sdmetrics(*frames) | {"least_risks": anonymeter(*frames, sys.argv[2].replace(".", "_"))}))
