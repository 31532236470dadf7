"""A config with every kind of control, and what the editor of Label Studio 1.23.2 submitted for it.

A script drove the editor in Chromium: `ANSWERED` has every control used, and `UNTOUCHED` none.
`PLACED` is the same for a second config, of regions in other media, relations and questions by item.
"""

import json
from pathlib import Path

_HERE = Path(__file__).parent
_SUBMITTED = json.loads((_HERE / "submitted.json").read_text(encoding="utf-8"))

CONFIG = (_HERE / "config.xml").read_text(encoding="utf-8")
DATA, ANSWERED, UNTOUCHED = (_SUBMITTED[name] for name in ("data", "answered", "untouched"))

_PLACED = json.loads((_HERE / "places.json").read_text(encoding="utf-8"))
PLACES_CONFIG = (_HERE / "places.xml").read_text(encoding="utf-8")
PLACES_DATA, PLACED = _PLACED["data"], _PLACED["answered"]


def changed(result, **values):
    """The result with new entries in the `value` of each named control's items, or without them for None."""
    kept = [(item, values.get(item.get("from_name", "relation"), {})) for item in result]
    return [{**item, "value": item["value"] | new} if new else item for item, new in kept if new is not None]
