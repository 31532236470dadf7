"""Labelled boxes that move through a video: `VideoRectangle`, with `Labels`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from label_studio_dav.answers.cells import numbers, objects, structure
from label_studio_dav.answers.kind import ITEM, Answer, Control, Item, Region
from label_studio_dav.answers.regions import Drawn, Regions, Shapes, carried
from label_studio_dav.answers.spans import as_boxes
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.regions.detection import Objects
from label_studio_dav.consensus.regions.outlines import SAME_BOX
from label_studio_dav.consensus.regions.tracks import match_tracks, track_overlap, typical_tracks
from label_studio_dav.errors import InputError

_BOX = ("x", "y", "width", "height")


class Tracks(Regions):
    """A region's `sequence` has its key frames, as the editor does. If the last is `enabled`, it lasts to `frames`."""

    name = "tracks"
    columns = ("sequence",)
    geometry = ("sequence", "frames")
    methods = ("auto",)

    def tidy_geometry(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        cells = []
        for row, cell in zip(frame.index, frame["sequence"].to_numpy(object, na_value=None), strict=True):
            try:
                cells.append(None if cell is None else _key_frames(structure(cell)))
            except KeyError, TypeError, ValueError, AttributeError, OverflowError:
                raise InputError(
                    f"Row {row} of `{table}` has no usable `sequence`: it must be a list of objects, "
                    "each with a `frame`, `x`, `y`, `width` and `height`."
                ) from None
        further = {"frames": numbers(frame, ["frames"], table)[:, 0]} if "frames" in frame else {}
        return frame.assign(sequence=objects(cells), **further)

    def bounds(self, rows: pd.DataFrame) -> np.ndarray:
        return as_boxes(np.array([[track[0, 0], track[-1, 0] + 1] for track in _tracks(rows)]).reshape(-1, 2))

    def group(self, drawn: Drawn) -> np.ndarray:
        return match_tracks(drawn.marks, _tracks(drawn.rows))

    def shape(self, drawn: Drawn, found: Objects, method: str, state: LearnedState) -> Shapes:
        outlines = typical_tracks(drawn.votes, drawn.marks, found, _tracks(drawn.rows), state)
        geometry = carried(drawn, outlines.typical, *self.geometry)
        return Shapes(geometry, found.real > 0.5, outlines.chance, outlines.tightness)

    def handles(self, control: Control) -> bool:
        return control.tag == "videorectangle" and control.target.get("tag") == "video"

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        """On a video, the labels are in the shape's own item."""
        if labeller := control.labeller:
            own = [item for item in items if item.get("from_name") == control.name]
            items = [{"id": n, **item} for n, item in enumerate(own)] + [item for item in items if item not in own]
            items += [item | labeller.item(item["value"]) for item in items[: len(own)]]
        return super().read(control, items, data)

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        items: list[Item] = []
        shapes: dict[Any, Item] = {}
        for item in super().write(control, answer, data):
            if control.labeller and item.get("from_name") == control.labeller.name:
                shapes[item["id"]]["value"] = item["value"]
            else:
                shapes.setdefault(item.get("id"), item)
                items.append(item)
        return items

    def place(self, control: Control, item: Item) -> Region | None:
        frames = item["value"].get("framesCount")
        sequence = _key_frames(item["value"]["sequence"])
        return sequence and {"sequence": sequence, **({"frames": min(int(frames), 10**9)} if frames else {})}

    def draw(self, control: Control, region: Region, data: Mapping[str, Any]) -> Item:
        length = {"framesCount": region["frames"]} if "frames" in region else {}
        return control.item({**length, "sequence": region["sequence"]})

    def alike(self, first: list[Region], second: list[Region]) -> np.ndarray:
        one, other = (
            [_track(region["sequence"], region.get("frames", 0)) for region in side] for side in (first, second)
        )
        return np.array([[track_overlap(ours, theirs) >= SAME_BOX for theirs in other] for ours in one])

    def order(self, region: Region) -> tuple[Any, ...]:
        places = [[key[name] for name in ("frame", *_BOX)] for key in region["sequence"]]
        return region.get(ITEM, 0), places, str(region["label"])

    def describe(self, answer: Answer) -> str:
        def words(region: Region) -> str:
            track = _track(region["sequence"], region.get("frames", 0))
            return f"{region['label'] or 'track'} from {track[0, 2]:.0f}%, {track[0, 3]:.0f}%, {_frames(track)}"

        return "; ".join(map(words, answer)) or "nothing"


def _frames(track: np.ndarray) -> str:
    return f"frames {track[0, 0]:.0f}–{track[-1, 0]:.0f}"


def _key_frames(sequence: Any) -> Any:
    """In order and in one form; None if there are none."""
    found = {}
    for key in sequence:
        box = {name: round(float(key[name]), 4) for name in _BOX} | {"rotation": round(key.get("rotation") or 0, 4)}
        if not all(abs(number) < 1e9 for number in (key["frame"], *box.values())):
            raise ValueError
        found[round(key["frame"])] = {"frame": round(key["frame"]), "enabled": bool(key.get("enabled", True)), **box}
    return [found[frame] for frame in sorted(found)] or None


def _tracks(rows: pd.DataFrame) -> list[np.ndarray]:
    lengths = rows.reindex(columns=["frames"])["frames"].astype(float).fillna(0)
    return list(map(_track, rows["sequence"], lengths, strict=True))


def _track(sequence: list[dict[str, Any]], frames: float) -> np.ndarray:
    keys = [[key["frame"], key["enabled"], *(key[name] for name in _BOX)] for key in sequence]
    if keys[-1][1] and frames > keys[-1][0]:
        keys.append([frames, *keys[-1][1:]])
    track = np.array(keys, float)
    track[:, 4:] += track[:, 2:4]
    return track
