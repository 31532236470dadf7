"""Polygons to masks and back, on a grid that spans just the object, so that small objects lose nothing."""

import numpy as np

from label_studio_dav.consensus.regions.pixels import mask_of, runs_of

_GRID = 256
_SUBPIXEL = 4


def frame_around(polygons: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The origin of a grid over the polygons, and the size of its cells."""
    points = np.concatenate(polygons)
    return points.min(axis=0), np.maximum(np.ptp(points, axis=0), 1e-9) / (_GRID - 1)


def fill(polygon: np.ndarray, frame: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The runs of the polygon on the grid."""
    import cv2

    grid = np.zeros((_GRID, _GRID), np.uint8)
    corners = ((polygon - frame[0]) / frame[1] * 2**_SUBPIXEL).round().astype(np.int32)
    cv2.fillPoly(grid, [corners], (1,), shift=_SUBPIXEL)
    return runs_of(grid.view(bool))


def trace(runs: np.ndarray, frame: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The outline of the largest piece of a mask on the grid, with few corners; no corners if it has no area."""
    import cv2

    pieces, _ = cv2.findContours(mask_of(runs, _GRID, _GRID).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = cv2.approxPolyDP(max(pieces, key=cv2.contourArea), 1.5, True)[:, 0] if pieces else np.empty((0, 2))
    return corners * frame[1] + frame[0] if len(corners) > 2 else np.empty((0, 2))
