"""Load an MLflow model, and give it the columns that it asks for."""

import tempfile
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.data.window import Window
from dsdiff_ops.errors import DsdiffError, InputError, describe, listed
from dsdiff_ops.model import ModelVersion, Schema
from dsdiff_ops.sources.types import clean_name, match_names
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.tracking import download, unreadable


@dataclass(frozen=True)
class LoadedModel:
    version: ModelVersion
    pyfunc: Any
    files: tempfile.TemporaryDirectory[str]  # a model may read its artifacts whenever it predicts

    @property
    def _native(self) -> Any:
        try:
            return self.pyfunc.get_raw_model()
        except NotImplementedError:
            return None

    def predict(self, table: Window, schema: Schema) -> tuple[np.ndarray, list[str] | None]:
        """Chances where the model has them: MLflow's own `predict` gives a classifier's classes."""
        inputs, native = self._inputs(table, schema), self._native
        # LightGBM wants texts as categories, if it was fitted on such, and matches them by their values.
        takes_categories = bool(getattr(getattr(native, "booster_", native), "pandas_categorical", None))
        if takes_categories:
            inputs = inputs.astype(dict.fromkeys(inputs.select_dtypes(object), "category"))
        try:
            with warnings.catch_warnings(action="ignore"):
                if hasattr(native, "predict_proba") and hasattr(native, "classes_"):
                    return np.asarray(native.predict_proba(inputs), float), [str(one) for one in native.classes_]
                outputs = (native if takes_categories else self.pyfunc).predict(inputs)
        except Exception as error:
            raise InputError(
                f"The model ({self.version}) fails on the {table.side} rows ({_quoted(error)}). Check that they have "
                "the columns and types that it was trained on, or log their predictions and use `prediction`."
            ) from None
        return self._as_array(outputs, len(inputs))

    def _inputs(self, table: Window, schema: Schema) -> pd.DataFrame:
        signature = self.pyfunc.metadata.get_input_schema()
        is_named = signature is not None and signature.has_input_names() and not signature.is_tensor_spec()
        compared = [name for name in schema.columns if name in schema.features or name in schema.contents]
        compared = [name for name in compared if not schema.columns[name].paths]
        native = self._native
        fitted = native.feature_name() if hasattr(native, "pandas_categorical") else compared
        fitted = getattr(native, "feature_names_in_", fitted if {*fitted} <= {*schema.columns} else compared)
        wanted = signature.input_names() if is_named else list(fitted)
        held = table.stored_rows(table.held)
        found = match_names(map(clean_name, wanted), held.columns)
        optional = signature.optional_input_names() if is_named else ()
        if absent := [name for name in wanted if clean_name(name) not in found and name not in optional]:
            raise InputError(
                f"The model ({self.version}) needs {listed(absent)}, which the {table.side} data lacks. Add that to "
                "the source, and do not `ignore` it."
            )
        types = dict(zip(wanted, signature.numpy_types(), strict=True)) if is_named else {}
        given = (name for name in wanted if clean_name(name) in found)
        return pd.DataFrame({name: _plain(held[found[clean_name(name)]], types.get(name)) for name in given})

    def _as_array(self, outputs: Any, rows: int) -> tuple[np.ndarray, list[str] | None]:
        frame = pd.DataFrame(outputs).infer_objects()
        is_numeric = all(pd.api.types.is_numeric_dtype(one) for one in frame.dtypes)
        if len(frame) != rows or not (is_numeric or frame.shape[1] == 1):
            raise InputError(
                f"The model ({self.version}) returns {frame.shape[0]:,} by {frame.shape[1]} values for {rows:,} rows. "
                "It must return one prediction per row, or a frame with a column of chances per class."
            )
        if frame.shape[1] == 2 and not isinstance(outputs, pd.DataFrame):  # the labels tell which class that is
            frame = frame.iloc[:, 1:]
        classes = [str(one) for one in frame.columns] if frame.shape[1] > 1 else None
        return (frame.to_numpy(float) if is_numeric else frame.fillna("").to_numpy(str)), classes


def _quoted(error: Exception) -> str:
    """A model's message can hold cells, and redaction goes by quotes."""
    return f"{type(error).__name__}: {describe(error).partition(': ')[2][:200]!r}"


def _plain(cells: pd.Series, wanted: np.dtype | None) -> pd.Series:
    """In NumPy's types, as pandas would have read it."""
    if cells.dtype.kind == "M":
        fits = cells.dropna().dt.year.between(pd.Timestamp.min.year + 1, pd.Timestamp.max.year - 1).all()
        return cells.dt.tz_localize(None).dt.as_unit("ns" if fits else "us")
    if cells.dtype.kind not in "biuf":
        return cells.astype(object).where(cells.notna(), np.nan)
    cells = cells.astype(float if cells.hasnans or cells.dtype.kind == "f" else cells.dtype.numpy_dtype)
    fits = wanted is not None and (wanted.kind == "f" or (wanted.kind in "biu" and cells.dtype.kind != "f"))
    return cells.astype(wanted) if fits else cells


@lru_cache(maxsize=1)
def load_model(version: ModelVersion, home: Folder) -> LoadedModel:
    from mlflow import pyfunc

    files = tempfile.TemporaryDirectory()
    try:
        path = download(version.uri, files.name, home)
    except DsdiffError:
        raise
    except Exception as error:
        raise unreadable(f"The model ({version})", error) from None
    try:
        return LoadedModel(version, pyfunc.load_model(path), files)
    except Exception as error:
        raise InputError(
            f"The model ({version}) does not load ({describe(error)}). Install its requirements.txt where the "
            "`predictions` step runs, or run that step in a pod with the model's image."
        ) from None
