"""Which texts hold a phrase, whatever their letter case and punctuation."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dsdiff_ops.sources.types import as_text
from dsdiff_ops.stats.text.tokens import words


def holding(texts: pd.Series, phrase: str) -> np.ndarray:
    wanted = words(phrase)
    # For Arrow's regular expressions, in which \W would also take the letters of other scripts.
    pattern = r"[^\pL\pN]*".join(word.replace("'", "['’]") for word in wanted)
    pattern = r"\b" * wanted[0][0].isascii() + pattern + r"\b" * wanted[-1][-1].isascii() if wanted else ""
    found = pc.match_substring_regex(pa.array(as_text(texts)), pattern, ignore_case=True)
    return np.asarray(found.fill_null(False), dtype=bool)
