"""Import this in the process that forks Airflow's tasks, and they start with the libraries that most of them need.

Some must stay out, as their threads would not survive a fork: PaCMAP starts Numba's, Evidently and statsmodels import
Polars, and Great Expectations imports any database driver that is installed.
"""

from importlib import import_module

from dsdiff_ops.engines.registry import BUILT_IN
from dsdiff_ops.model.payload import import_payloads
from dsdiff_ops.stats.process import tune_libraries

_MODULES = (
    "pandas",
    "pyarrow.parquet",
    "scipy.stats",
    "sklearn.cluster",
    "sklearn.ensemble",
    "matplotlib.backends.backend_svg",
    "sqlglot",
    "dsdiff_ops.data.window",
    "dsdiff_ops.report.figures",
    "dsdiff_ops.report.render",
)

tune_libraries()
for name in [*_MODULES, *(target.partition(":")[0] for target in BUILT_IN.values())]:
    import_module(name)
import_payloads("dsdiff_ops")
