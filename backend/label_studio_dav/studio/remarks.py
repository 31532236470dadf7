"""Remarks: what annotators wrote in a text box that decides nothing."""

from contextlib import suppress

from label_studio_dav.errors import InputError
from label_studio_dav.studio.config import Config
from label_studio_dav.studio.results import read_answer
from label_studio_dav.studio.tasks import Task


def task_remarks(task: Task, config: Config) -> dict[str, str]:
    """By box, each different line that anybody wrote in it. Boxes with none are left out."""
    found = {}
    for box in config.remarks:
        lines: list[str] = []
        for annotation in task["annotations"]:
            with suppress(InputError):
                lines += (read_answer(box, annotation["result"], task["data"]) or "").splitlines()
        if lines:
            found[box.name] = "\n".join(dict.fromkeys(lines))
    return found
