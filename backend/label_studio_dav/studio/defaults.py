"""What the editor submits for a control that nobody has touched, where that looks like an answer."""

from collections.abc import Mapping
from typing import Any

from label_studio_dav.answers.kind import VARIABLE, Control, Item, field_value


def default_result(control: Control, data: Mapping[str, Any]) -> list[Item]:
    """A number's `defaultValue`, or a ranker's list in the order of the task's data."""
    if control.tag == "ranker":
        key = VARIABLE.search(control.target.get("value", ""))
        listed = field_value(data, key[1]) if key else None
        if isinstance(listed, list):
            ids = [str(entry.get("id")) for entry in listed if isinstance(entry, dict)]
            return [control.item({"ranker": {control.attributes["defaultbucket"]: ids}})]
    elif control.tag == "number" and "defaultvalue" in control.attributes and control.whole_task:
        try:
            return [control.item({"number": float(control.attributes["defaultvalue"])})]
        except ValueError:
            pass
    return []
