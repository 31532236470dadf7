"""A config with every kind of control, and what the editor of Label Studio 1.23.2 submitted for it.

A script drove the editor in Chromium: `ANSWERED` has every control used, and `UNTOUCHED` none.
"""

import json
from pathlib import Path

_HERE = Path(__file__).parent
_SUBMITTED = json.loads((_HERE / "submitted.json").read_text(encoding="utf-8"))

CONFIG = (_HERE / "config.xml").read_text(encoding="utf-8")
DATA, ANSWERED, UNTOUCHED = (_SUBMITTED[name] for name in ("data", "answered", "untouched"))


def changed(result, **values):
    """The result with new entries in the `value` of each named control's items, or without them for None."""
    kept = [item for item in result if values.get(item["from_name"], {}) is not None]
    return [{**item, "value": item["value"] | values.get(item["from_name"], {})} for item in kept]
