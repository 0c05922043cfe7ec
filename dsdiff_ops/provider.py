"""Airflow's provider entry point. Airflow loads it while it starts, so it must import nothing of Airflow's."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "dsdiff-ops",
        "name": "dsdiff_ops",
        "description": "Audits that explain what changed between two datasets.",
        "integrations": [{"integration-name": "dsdiff_ops", "tags": ["software"]}],
        "operators": [{"integration-name": "dsdiff_ops", "python-modules": ["dsdiff_ops.airflow.operators"]}],
        "extra-links": ["dsdiff_ops.airflow.operators.MlflowRunLink"],
    }
