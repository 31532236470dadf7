"""Time series as vectors: summaries of each channel that do not depend on how many samples there are."""

import csv
import io
import json
from functools import partial

import numpy as np
import pandas as pd
from scipy import fft

from label_studio_dav.errors import InputError
from label_studio_dav.features.media import Encoder
from label_studio_dav.features.vectors import grouped_block

MAX_CHANNELS = 8
_PIECES = 8
_BANDS = np.geomspace(0.002, 0.51, 9)
"""In cycles a sample."""
_QUANTILES = [0, 0.1, 0.5, 0.9, 1]


def series_encoder() -> Encoder:
    """For each channel its level, spread, distribution, course over time and rhythm. Absent channels are zeros."""
    widths = [len(part) for part in _summaries(np.arange(2.0))] * MAX_CHANNELS

    def encode(file: bytes) -> np.ndarray:
        found = np.concatenate([part for channel in _channels(file) for part in _summaries(channel)])
        return np.pad(found, (0, sum(widths) - len(found)))

    return Encoder("series summaries 1", sum(widths), encode, partial(grouped_block, widths=widths))


def _channels(file: bytes) -> list[np.ndarray]:
    """The columns of numbers, without their gaps, from CSV or from JSON with a list a column."""
    try:
        if file.lstrip().startswith(b"{"):
            table = pd.DataFrame(dict(sorted(json.loads(file).items())))
        else:
            first = io.BytesIO(file).readline(2**16).decode(errors="replace")
            table = pd.read_csv(io.BytesIO(file), sep=max(",;\t| ", key=first.count), encoding_errors="replace")
        columns = [pd.to_numeric(column, errors="coerce").to_numpy(float) for _, column in table.items()]
    except ValueError, TypeError, csv.Error, RecursionError:
        raise InputError("not a time series in CSV, or in JSON with a list for each column") from None
    columns = [column[np.abs(column) < 1e30] for column in columns]
    if not (channels := [column for column in columns if len(column) > 1][:MAX_CHANNELS]):
        raise InputError("the time series has no column of numbers")
    return channels


def _summaries(values: np.ndarray) -> list[np.ndarray]:
    spread = values.std()
    shape = (values - values.mean()) / (spread or 1)
    steps = np.abs(np.diff(shape))
    sums = np.interp(np.linspace(0, len(shape), _PIECES + 1), np.arange(len(shape) + 1), np.append(0, shape.cumsum()))
    power = np.abs(fft.rfft(shape, norm="forward")) ** 2
    return [
        np.arcsinh([values.mean()]),
        np.log([spread + 1e-9]),
        np.arcsinh([*np.quantile(shape, _QUANTILES), steps.mean(), steps.max()]),
        np.diff(sums) * _PIECES / len(shape),
        np.sqrt(np.histogram(fft.rfftfreq(len(shape)), _BANDS, weights=power)[0].clip(0)),
    ]
