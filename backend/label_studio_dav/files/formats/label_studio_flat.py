"""Label Studio's CSV, TSV and JSON-MIN exports, turned back into the tasks of its JSON export.

They have a row an annotation, and a column for each field and each control, with nothing to tell the two apart.
A cell holds the values of its control's results. A single choice or text is bare.
"""

import json
from typing import Any

import pandas as pd

from label_studio_dav.files import cells
from label_studio_dav.files.formats.label_studio import objects
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.spellings import respell
from label_studio_dav.files.table import LABEL, MEDIA, TASK, Export, Table, listed
from label_studio_dav.studio.config import Config

_OWN = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history")
_TAGS = {
    **{tag: tag for tag in ("choices", "taxonomy", "rating", "number", "ranker", "datetime")},
    **{"selected": "pairwise", "sequence": "videorectangle", "rle": "brush", "points": "polygon", "x": "rectangle"},
}
"""The control that a value comes from, by the first of these keys that it has."""
_PLACE = ("start", "end", "x", "y", "width", "height", "points")
_SIZE = ("original_width", "original_height")
_MOST_BLANK = 0.2


def read(table: Table, options: ReadOptions, config: Config | None) -> Export | None:
    """The tasks in such an export. Options that are for plain tables make it one."""
    found = {name: column for name in _OWN[:6] if (column := table.find([name]))}
    if not set(_OWN[:3]) <= found.keys() or not {"lead_time", "created_at"} & found.keys():
        return None
    if options.annotator or options.missing or options.blank or ("lead_time" not in found and table.find(TASK[:4])):
        return None
    own = {name: cells.as_text(table.frame[column]).str.strip() for name, column in found.items()}
    own |= {name: cells.names(table, found[name]) for name in _OWN[:3]}
    skipped = {table.find([name]) for name in _OWN} | {options.key if len(options.key_parts) > 1 else None}
    text = pd.DataFrame({name: cells.as_text(column) for name, column in table.frame.items() if name not in skipped})
    key = table.find([options.key]) if options.key else None
    task = own["id"] + " " + cells.names(table, key) if key else own["id"]
    done = (own["annotation_id"] != "") | (own["annotator"] != "")
    controls = _controls(table, text.drop(columns=key or [], errors="ignore"), task, done, options, config)
    unsaved = done & (own.get("lead_time", own["id"]) == "")
    if options.repeats is None and (pd.concat([task, own["annotator"]], axis=1).duplicated(keep=False) & unsaved).any():
        raise table.error(
            "an annotator has several annotations on one task, and this kind of export does not say whether they are "
            "corrections or an imported crowd. Export from Label Studio as JSON, or pass --repeats last or separate."
        )

    fields = {name: name.removeprefix("_data_") for name in text if name not in controls}
    data = table.frame[list(fields)].rename(columns=fields).astype(object).map(_field).astype(object)
    records = data.where(data.notna(), None).to_dict("records") or [{}] * len(text)
    notes: list[str] = []
    results = [_results(table, name, task, records[0], options, config, notes, len(controls) == 1) for name in controls]
    tasks: dict[str, dict[str, Any]] = {}
    rows = zip(task, done, pd.DataFrame(own).to_dict("records"), records, *results, strict=True)
    for name, is_done, row, record, *items in rows:
        entry = tasks.setdefault(name, {"id": row["id"], "data": record, "annotations": []})
        if is_done:
            entry["annotations"].append(_annotation(row, [item for some in items for item in some]))
    return Export(table.path, [dated(entry) for entry in tasks.values()], flat=True, notes=tuple(notes))


def _field(cell: Any) -> Any:
    return cell if (value := cells.structure(cell)) is None else value


def _controls(
    table: Table, text: pd.DataFrame, task: pd.Series, done: pd.Series, options: ReadOptions, config: Config | None
) -> list[str]:
    """The columns that hold answers. A field is the same in all the rows of a task, and is no list of results."""
    if config:
        stems = tuple(name.partition("{{")[0] for name in config.controls if "{{" in name)
        return [name for name in text if name in config.controls or name.startswith(stems)]
    asked = [table.require([options.control])] if options.control else []
    varies = text.groupby(task).nunique().max() > 1
    found = [name for name in text if name in asked or varies[name] or any(map(_tag, _sample(text[name])))]
    if not done.any() or (found and (asked or not _are_remarks(text.loc[done, found]))):
        return found
    # With one annotation a task, or no disagreement, only a class tells itself from a field: by coming up again.
    possible = [name for name in text if (given := text[name] != "").any() and not given[~done].any()]
    first = text[done & ~task.duplicated()]
    likely = [name for name in possible if name in (*LABEL, *found) or first[name].nunique() < len(first)]
    likely = likely or found or [name for name in possible if name not in MEDIA]
    if len(likely) != 1:
        raise table.error(
            f"it is not clear which of {listed(likely or text)} holds the answers. Name it with --control."
        )
    return likely


def _are_remarks(answers: pd.DataFrame) -> bool:
    """Whether these columns are bare and so often empty that what was asked may be in another."""
    is_bare = not any(
        _tag(value) not in (None, "textarea") for _, column in answers.items() for value in _sample(column)
    )
    return is_bare and bool((answers == "").all(axis=1).mean() > _MOST_BLANK)


def _values(cell: str) -> list[Any]:
    """The values in a cell: objects, or bare choices and texts."""
    value = cells.structure(cell)
    if isinstance(value, dict):
        return [value] if _tag(value) else [cell]
    return value if value and all(isinstance(part, str) or _tag(part) for part in value) else [cell] * bool(cell)


def _sample(column: pd.Series) -> list[Any]:
    return [value for cell in column[column.str.startswith(("[", "{"))].iloc[:200] for value in _values(cell)]


def _tag(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    if isinstance(value.get("text"), list):
        return "textarea"
    labels = [key for key, held in value.items() if str(key).endswith("labels") and isinstance(held, list)]
    return next(iter(labels), None) or next((tag for key, tag in _TAGS.items() if key in value), None)


def _bare_tag(name: str, column: pd.Series, task: pd.Series, options: ReadOptions, notes: list[str]) -> str:
    """Whether a column's bare cells are choices, which come up on many tasks, or texts, which do not."""
    if options.kind and options.control in (None, name):
        return {"text": "textarea", "number": "number"}.get(options.kind, "choices")
    if tags := set(map(_tag, _sample(column))) - {None}:
        return "textarea" if "textarea" in tags else "choices"
    tasks = task[column != ""].groupby(column).nunique()
    if (tasks == 1).mean() > 0.8 and (
        len(tasks) > 30 or (len(tasks) > 2 and tasks.index.str.contains(" ").mean() > 0.5)
    ):
        notes.append(f"{name!r} is read as free text. If it is a choice, pass --kind choice or --config.")
        return "textarea"
    return "choices"


def _results(
    table: Table,
    name: str,
    task: pd.Series,
    data: dict[str, Any],
    options: ReadOptions,
    config: Config | None,
    notes: list[str],
    alone: bool,
) -> list[list[dict[str, Any]]]:
    """The items of one control, for each row."""
    column = cells.as_text(table.frame[name]).str.strip()
    control = config.controls.get(name) if config else None
    bare = control.tag if control else _bare_tag(name, column, task, options, notes)
    pages = [key for key, held in data.items() if isinstance(held, list)]
    usual = [key for key in MEDIA if key in data] or (list(data) if len(data) == 1 else pages)
    if bare == "choices" and not options.exact:  # the table may have been edited by hand
        typed = cells.commonest_first(column[~column.str.startswith(("[", "{"))])
        column = column.replace(respell(typed, control.labels if control else (), "labels", notes))
    values = {cell: _values(cell) for cell in column.unique()}
    if damaged := [cell for cell in values if cell.startswith("[{") and cells.structure(cell) is None]:
        raise table.error(f"the JSON in {name!r} is damaged or cut short.", column.index[column == damaged[0]][0])
    of_parts = (control and not control.whole_task) or any(len(held) > 1 for held in values.values())
    if of_parts and any(isinstance(value, str) for held in values.values() for value in held):
        problem = f"Only a JSON export says which region or item each answer in {name!r} is about."
        if alone:
            raise table.error(problem)
        notes.append(f"{problem} They are left out.")
        return [[]] * len(column)

    def item(value: Any) -> dict[str, Any]:
        if isinstance(value, str):
            value = {"number": _number(value)} if bare == "number" else {bare.removesuffix("area"): [value]}
        target = "image" if _SIZE[0] in value else "audio" if "channel" in value else None
        return {
            "id": json.dumps([value.get(key) for key in _PLACE], default=str),  # the answers about a region share it
            "from_name": name,
            "to_name": control.to_name if control else target if target in data else next(iter(usual), "data"),
            "type": control.tag if control else _tag(value),
            "value": {key: held for key, held in value.items() if key not in _SIZE},
            **{key: value[key] for key in _SIZE if key in value},
        }

    items = {cell: [item(value) for value in held] for cell, held in values.items()}
    return [items[cell] for cell in column]


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _annotation(row: dict[Any, str], result: list[dict[str, Any]]) -> dict[str, Any]:
    user = row["annotator"] or None
    return {
        "id": int(row["annotation_id"]) if row["annotation_id"].isdecimal() else None,
        "completed_by": user,
        "updated_by": user,
        "created_at": row.get("created_at", ""),
        "updated_at": row.get("updated_at", ""),
        "result": result,
    }


def dated(task: dict[str, Any]) -> dict[str, Any]:
    """A task that was exported twice is known by its first annotation, as the export has no date of its own."""
    made = [
        each for each in objects(task.get("annotations")) if each.get("created_at") and not each.get("was_cancelled")
    ]
    if not made:
        return task
    first = min((str(each["created_at"]), str(each.get("id"))) for each in made)
    last = max(str(each.get("updated_at") or each["created_at"]) for each in made)
    return task | {"created_at": " ".join(first), "updated_at": last}
