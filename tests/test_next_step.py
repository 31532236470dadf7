from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav.reports.next_step import Confusion, Progress, next_step

AT_WORK = Progress(tasks=500, annotations=300, shared=100, steering=True, queued=200)
FINISHED = replace(AT_WORK, queued=0)


def test_the_steps_lead_from_an_empty_project_to_delivery():
    path = [
        ({"has_questions": False}, "interface"),
        ({"has_questions": True}, "import"),
        ({"tasks": 500, "queued": 500}, "overlap"),
        ({"overlap": 3}, "invite"),
        ({"annotations": 100}, "label"),
        ({"flagged": ("the hire",)}, "flagged"),
        ({"flagged": ()}, "label"),
        ({"shared": 40, "confusion": Confusion("pet", ("cat", "lynx"), 15, 40), "saving": 0.4}, "guidelines"),
        ({"dismissed": frozenset(["guidelines pet cat lynx"])}, "steer"),
        ({"steering": True, "to_audit": 3}, "label"),
        ({"to_audit": 20}, "audit"),
        ({"to_audit": 3, "queued": 0, "to_decide": 8, "behind": True}, "wait"),
        ({"behind": False}, "audit"),
        ({"to_audit": 0, "accuracy": 0.93, "at_least": 0.88}, "decide"),
        ({"to_decide": 0}, "short"),
        ({"accuracy": 0.98, "at_least": 0.93}, "top_up"),
        ({"at_least": 0.95, "refitting": True}, "wait"),
        ({"refitting": False}, "export"),
        ({"delivered": True}, "delivered"),
        ({"failing": True}, "repair"),
    ]
    progress = Progress()
    for change, name in path:
        progress = replace(progress, **change)
        assert next_step(progress).name == name, progress


@pytest.mark.parametrize(
    ("progress", "name"),
    [
        (replace(AT_WORK, accuracy=0.99, at_least=0.96), "export"),  # no more votes are needed
        (replace(AT_WORK, accuracy=0.99, at_least=0.96, unlabelled=200), "label"),
        (replace(AT_WORK, stranded=True, to_decide=4), "decide"),
        (replace(AT_WORK, confusion=Confusion("pet", ("cat", "dog"), 4, 100)), "label"),
        (replace(AT_WORK, dismissed=frozenset(["label 300"])), "draw"),
        (replace(AT_WORK, dismissed=frozenset(["label 299"])), "label"),  # the team has gone on since
        (replace(FINISHED, shared=0, steering=False), "overlap"),
    ],
)
def test_cases_off_that_path(progress, name):
    assert next_step(progress).name == name


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.data())
def test_skipping_always_ends_and_an_unproved_target_is_never_called_met(data):
    counts = ("annotations", "shared", "queued", "to_audit", "to_decide", "unlabelled")
    progress = Progress(
        tasks=100,
        **{name: data.draw(st.sampled_from([0, 5, 50])) for name in counts},
        **{name: data.draw(st.booleans()) for name in ("steering", "stranded", "delivered")},
        accuracy=data.draw(st.sampled_from([None, 0.9, 0.99])),
        at_least=data.draw(st.sampled_from([0.8, 0.949, 0.96])),
    )
    while (step := next_step(progress)).key:
        progress = replace(progress, dismissed=progress.dismissed | {step.key})
    assert step.name in ("invite", "audit", "export", "delivered")
    if "meets your target" in step.reason:
        assert progress.at_least >= 0.95
        assert not progress.unlabelled
