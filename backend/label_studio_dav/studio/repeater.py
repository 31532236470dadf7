"""A `Repeater` shows its controls once for each entry of a list, each time under names with that entry's number.

We fold such items onto the control as the config names it, with the number as their `item_index`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from label_studio_dav.answers.kind import ITEM, Control, Item

Repeated = Sequence[tuple[str, str]]
"""The name and the index flag of each control that is inside a repeater."""


def folded(result: list[Item], repeated: Repeated) -> list[Item]:
    """The result with each repeated control's items under its one name."""
    return [_folded(item, repeated) for item in result] if repeated else result


def unfolded(item: Item, control: Control) -> Item:
    """An item of the control, or about one of its regions, as the editor has it."""
    if not control.index_flag or ITEM not in item:
        return item
    names = {key: item[key].replace(control.index_flag, str(item[ITEM])) for key in ("from_name", "to_name")}
    return {key: value for key, value in item.items() if key != ITEM} | names


def _folded(item: Item, repeated: Repeated) -> Item:
    for name, flag in repeated:
        if found := _pattern(name, flag).fullmatch(str(item.get("from_name"))):
            return {**item, "from_name": name, ITEM: int(found[1])}
    return item


@lru_cache(maxsize=1024)
def _pattern(name: str, flag: str) -> re.Pattern[str]:
    return re.compile(r"(\d{1,9})".join(map(re.escape, name.split(flag))))
