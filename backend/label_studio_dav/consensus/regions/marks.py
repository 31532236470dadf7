"""What annotators drew."""

from dataclasses import dataclass

import numpy as np

from label_studio_dav.consensus.core.offers import Offers


@dataclass(frozen=True)
class Marks:
    """One entry a drawn region.

    Attributes:
        label: A code below `n_labels`.
        box: x1, y1, x2, y2.
        kept: Whether it is an unchanged part of a prefill.
        sheet: A number for the page, or other item of its task, that it is on. Marks on two sheets never meet.
        offers: The labels that each vote could use, unless all could use all.
    """

    vote: np.ndarray
    label: np.ndarray
    box: np.ndarray
    kept: np.ndarray
    n_labels: int
    sheet: np.ndarray
    offers: Offers | None = None
