"""Task hashes."""

import numpy as np
import pandas as pd

from label_studio_dav.errors import InputError


def task_keys(index: pd.Index) -> np.ndarray:
    """A hash of each task's name."""
    return pd.util.hash_pandas_object(index, categorize=False).to_numpy()


def drawn_at_random(gold: pd.DataFrame) -> np.ndarray:
    """Which rows of gold were: all but those whose `random` is false."""
    if "random" not in gold:
        return np.ones(len(gold), bool)
    if not gold["random"].dropna().isin([True, False]).all():
        raise InputError("The `random` column of `gold` must hold true or false.")
    return gold["random"].astype("boolean").fillna(True).to_numpy(bool)
