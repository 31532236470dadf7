"""Tasks as Label Studio lists or exports them, cut down to what a consensus needs."""

from collections.abc import Mapping
from typing import Any, TypedDict

from label_studio_dav.answers.kind import Item

# Label Studio applies `include` to nested objects too, so this names the annotations' fields as well.
FIELDS = (
    "id,data,created_at,overlap,is_labeled,annotations,predictions,"
    "result,completed_by,was_cancelled,ground_truth,parent_prediction,lead_time,import_id,updated_by,updated_at"
)


class Prediction(TypedDict):
    """A stored prediction. `id` is None for one that we imported in bulk and have not read back."""

    id: int | None
    version: str
    score: float | None
    result: list[Item]


class Annotation(TypedDict):
    """A submitted annotation or a skip.

    `began_from` and `shown` are the version and the result of the prediction that the editor was filled with.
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
    annotations = [_annotation(a, position, by_id) for position, a in enumerate(raw.get("annotations") or ())]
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


def keep_origins(task: Task, earlier: Task) -> None:
    """Carry over what Label Studio forgets once a prediction changes or goes, or an import is edited."""
    known = {annotation["id"]: annotation for annotation in earlier["annotations"]}
    for annotation in task["annotations"]:
        if (old := known.get(annotation["id"])) and old["user"] == annotation["user"]:
            annotation["imported"] = old["imported"]
            if old["began_from"] is not None:
                annotation["began_from"], annotation["shown"] = old["began_from"], old["shown"]


def _prediction(raw: Mapping[str, Any]) -> Prediction:
    return Prediction(
        id=raw.get("id"), version=raw.get("model_version") or "", score=raw.get("score"), result=_items(raw)
    )


def _annotation(raw: Mapping[str, Any], position: int, predictions: Mapping[Any, Prediction]) -> Annotation:
    user = raw.get("completed_by")
    if isinstance(user, dict):
        user = user.get("email") or user.get("id")
    parent = predictions.get(raw.get("parent_prediction"))
    return Annotation(
        id=raw.get("id") or position,
        user="unknown" if user is None else str(user),
        at=raw.get("updated_at") or raw.get("created_at") or "",
        seconds=raw.get("lead_time"),
        skipped=bool(raw.get("was_cancelled")),
        ground_truth=bool(raw.get("ground_truth")),
        imported=raw.get("updated_by") is None or raw.get("import_id") is not None,
        result=_items(raw),
        began_from=parent["version"] if parent else None,
        shown=parent["result"] if parent else None,
    )


def _items(raw: Mapping[str, Any]) -> list[Item]:
    result = raw.get("result")
    return [item for item in result if isinstance(item, dict)] if isinstance(result, list) else []
