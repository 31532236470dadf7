"""Tasks as Label Studio lists or exports them, cut down to what a consensus needs."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NotRequired, TypedDict

from label_studio_dav.answers.kind import Item

# Label Studio applies `include` to nested objects too, so this names the annotations' fields as well.
FIELDS = (
    "id,data,created_at,overlap,is_labeled,annotations,predictions,result,completed_by,was_cancelled,"
    "ground_truth,parent_prediction,parent_annotation,lead_time,import_id,updated_by,updated_at"
)
NOBODY = "unknown"
"""The user of an annotation that names none, as one synced from a storage may."""
COLLEAGUE = "a colleague's annotation"
"""What `began_from` says of a copy."""

_ONE_SAVE = timedelta(seconds=1)


class Prediction(TypedDict):
    """A stored prediction. `id` is None for one that we imported in bulk and have not read back."""

    id: int | None
    version: str
    score: float | None
    result: list[Item]


class Annotation(TypedDict):
    """A submitted annotation or a skip.

    Attributes:
        at: When it was last saved.
        began_from: The version of the prediction that the editor was filled with, whose result was `shown`.
        opened_at: When the editor that gave it its result loaded the labelling config, as far as we can tell.
        edited_by: Who gave it its result, if that was not its `user`.
        saved_by: Who saved it last, if that was not its `user`.
    """

    id: int
    user: str
    at: str
    seconds: float | None
    skipped: bool
    ground_truth: bool
    imported: bool
    result: list[Item]
    began_from: str | None
    shown: list[Item] | None
    opened_at: NotRequired[str]
    edited_by: NotRequired[str | None]
    saved_by: NotRequired[str | None]


class Task(TypedDict):
    """A task with its annotations and predictions, each in order of id. It is plain JSON, and stored as such."""

    id: int
    created_at: str
    data: dict[str, Any]
    overlap: int
    is_labeled: bool
    annotations: list[Annotation]
    predictions: list[Prediction]


def parse_task(raw: Mapping[str, Any]) -> Task:
    """Read one task of an API listing or a JSON export. Exports give predictions as bare ids, which are dropped."""
    predictions = [_prediction(p) for p in raw.get("predictions") or () if isinstance(p, dict)]
    by_id = {prediction["id"]: prediction for prediction in predictions if prediction["id"] is not None}
    given = raw.get("annotations") or ()
    annotations = [_annotation(annotation, position, by_id) for position, annotation in enumerate(given)]
    for copy, each in zip(annotations, given, strict=True):
        if parent := each.get("parent_annotation"):
            _trace_copy(copy, [annotation for annotation in annotations if annotation["id"] == parent])
    return Task(
        id=raw["id"],
        created_at=raw.get("created_at") or "",
        data=raw["data"],
        overlap=raw.get("overlap", 1),
        is_labeled=raw.get("is_labeled", False),
        annotations=sorted(annotations, key=lambda annotation: annotation["id"]),
        predictions=sorted(predictions, key=lambda prediction: prediction["id"] or 0),
    )


def is_imported(task: Task) -> bool:
    """Whether the task came with its annotations and has had no other since."""
    return bool(task["annotations"]) and all(annotation["imported"] for annotation in task["annotations"])


def keep_origins(task: Task, earlier: Task | None) -> list[Annotation]:
    """Carry over what Label Studio forgets, and return the annotations that are new or have a new result.

    It forgets what was shown once that prediction changes or goes, that an annotation was imported once it is edited,
    and who gave it its result once somebody else stars it.
    """
    is_same = earlier is not None and earlier["created_at"] == task["created_at"]  # ids are reused
    known = {annotation["id"]: annotation for annotation in earlier["annotations"]} if earlier and is_same else {}
    changed = []
    for annotation in task["annotations"]:
        old = known.get(annotation["id"])
        if old is None or old["user"] != annotation["user"]:
            changed.append(annotation)
            continue
        annotation["imported"] = old["imported"]
        if old["began_from"] is not None:
            annotation["began_from"] = old["began_from"]
            annotation["shown"] = old["shown"]
        # Renaming a label in bulk changes the result, but saves nothing in anybody's name.
        if _values(old) == _values(annotation) or old["at"] == annotation["at"]:
            annotation["edited_by"] = old.get("edited_by")
            annotation["opened_at"] = old.get("opened_at", annotation["opened_at"])
        else:
            annotation["edited_by"] = annotation["saved_by"]
            annotation["opened_at"] = annotation["at"]
            changed.append(annotation)
    return changed


def _values(annotation: Annotation) -> list[Any]:
    parts = ("from_name", "value", "item_index", "from_id", "to_id", "direction", "labels")
    return [list(map(item.get, parts)) for item in annotation["result"]]


def _prediction(raw: Mapping[str, Any]) -> Prediction:
    return Prediction(
        id=raw.get("id"), version=raw.get("model_version") or "", score=raw.get("score"), result=_items(raw)
    )


def _annotation(raw: Mapping[str, Any], position: int, predictions: Mapping[Any, Prediction]) -> Annotation:
    author = raw.get("completed_by")
    saver = raw.get("updated_by")
    is_own = saver is None or saver == (author.get("id") if isinstance(author, dict) else author)
    saved_by = None if is_own else _user(saver)
    parent = _parent(raw, predictions)
    at = raw.get("updated_at") or raw.get("created_at") or ""
    return Annotation(
        id=raw.get("id") or position,
        user=_user(author),
        at=at,
        seconds=raw.get("lead_time"),
        skipped=bool(raw.get("was_cancelled")),
        ground_truth=bool(raw.get("ground_truth")),
        imported=saver is None or author is None or raw.get("import_id") is not None,
        result=_items(raw),
        began_from=parent["version"] if parent else None,
        shown=parent["result"] if parent else None,
        opened_at=raw.get("created_at") or at,
        edited_by=saved_by if saved_by and _looks_edited(raw) else None,
        saved_by=saved_by,
    )


def _user(named: Any) -> str:
    if isinstance(named, dict):
        named = named.get("email") or named.get("id")
    return NOBODY if named is None else str(named)


def _parent(raw: Mapping[str, Any], predictions: Mapping[Any, Prediction]) -> Prediction | None:
    """An export holds one prediction beside each annotation, which need not be the one that it began from."""
    if (parent := raw.get("parent_prediction")) is None:
        return None
    beside = raw.get("prediction")
    is_parent = isinstance(beside, dict) and beside.get("id") == parent
    return predictions.get(parent) or (_prediction(raw["prediction"]) if is_parent else None)


def _looks_edited(raw: Mapping[str, Any]) -> bool:
    """For an annotation whose earlier result we never saw. A star, or a script that creates it, saves it too."""
    try:
        later = datetime.fromisoformat(raw["updated_at"]) - datetime.fromisoformat(raw["created_at"])
    except KeyError, TypeError, ValueError:
        return False
    return later > _ONE_SAVE and not raw.get("ground_truth")


def _trace_copy(copy: Annotation, parents: list[Annotation]) -> None:
    """A copy of one's own annotation began where that one did."""
    for parent in parents:
        is_own = parent["user"] == copy["user"]
        copy["began_from"] = parent["began_from"] if is_own else COLLEAGUE
        copy["shown"] = parent["shown"] if is_own else parent["result"]


def _items(raw: Mapping[str, Any]) -> list[Item]:
    result = raw.get("result")
    return [item for item in result if isinstance(item, dict)] if isinstance(result, list) else []
