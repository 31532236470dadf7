"""What only all of a project's annotations together can tell: when controls came into use, and what a box is for."""

import math
from statistics import median

from label_studio_dav.pipeline.context import Run
from label_studio_dav.pipeline.rules import load_rules
from label_studio_dav.pipeline.state import Survey, digest
from label_studio_dav.studio.config import Question, parse_config
from label_studio_dav.studio.history import Usage
from label_studio_dav.studio.rules import Rules
from label_studio_dav.studio.tasks import Task
from label_studio_dav.studio.votes import Ballots, counted_annotations

GROWTH = 1.2
"""Text boxes are judged again each time that the annotations have grown by this factor."""
USUALLY_FILLED = 0.75
UNRELATED = 0.8
"""The share of their words in which two texts differ, beyond which they do not try to say the same."""
_PAIRS = 200


class BoxUse:
    """How people use an optional text box. It holds answers, not remarks, if they usually fill it in, and alike."""

    def __init__(self, box: Question, rules: Rules) -> None:
        self._reader = Ballots(box, rules)
        self._shown = 0
        self._filled = 0
        self._distances: list[float] = []

    def add(self, task: Task) -> None:
        """Count a task's entries."""
        reader = self._reader
        texts = [reader.read(each["result"], task["data"]) for _, each in counted_annotations(task, reader.rules)]
        written = list(filter(None, texts))
        self._shown += len(texts) - texts.count(None)
        self._filled += len(written)
        if len(written) > 1 and len(self._distances) < _PAIRS:
            self._distances.append(reader.question.kind.distance(*written[:2]))

    @property
    def holds_answers(self) -> bool:
        """Whether it does."""
        return self._filled >= max(USUALLY_FILLED * self._shown, 1) and median(self._distances or [0]) <= UNRELATED


def update_survey(run: Run) -> None:
    """Look through the mirror, if what the last survey rested on has changed."""
    state = run.state
    rules = load_rules(run.stored, run.state)
    config = parse_config(state.project.label_config)
    size = int(math.log(1 + run.stored.tasks.totals()[2], GROWTH)) if config.optional_boxes else 0
    # Renaming a label in bulk makes old annotations use the new name, which only a full read finds.
    read_at = state.sync.scanned_at if state.history.added else 0
    inputs = digest(
        [state.project.label_config, state.history.since, rules.renames, rules.renamed_controls, size, read_at]
    )
    if inputs == state.survey.inputs:
        return
    usage = Usage()
    boxes = {box.name: BoxUse(box, rules) for box in config.optional_boxes}
    for page in run.stored.tasks.pages():
        for task in page:
            for annotation in task["annotations"]:
                if not annotation["skipped"]:
                    usage.add(annotation, rules.today(annotation["result"]))
            for box in boxes.values():
                box.add(task)
    answered = [name for name, box in boxes.items() if box.holds_answers]
    state.survey = Survey(inputs=inputs, arrivals=usage.arrivals(state.history, config), answered=answered)
