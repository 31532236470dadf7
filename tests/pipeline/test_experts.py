"""Label Studio users whose annotations and corrections are decisions."""

import pytest

from label_studio_dav.admin.rules import set_experts
from label_studio_dav.errors import InputError
from tests.live.harness import PETS, choice
from tests.pipeline.projects import BORN, annotation, task, voted
from tests.web.console import Console

EXPERT = 9
LATER = "2026-01-02T00:00:00.000000Z"
CATS = [annotation(user, "cat") for user in (1, 2, 3)]


def project(folder, *tasks):
    agreed = [voted(n, [PETS[n % 3]] * 3) for n in range(10, 40)]
    console = Console(folder, [*agreed, *tasks], users={str(EXPERT): "Expert", "1": "First"})
    set_experts(console.context, 1, [str(EXPERT)])
    console.work()
    return console


def label(console, number):
    verdict = console.outcome(number)["answers"]["label"]
    return verdict["answer"], verdict["source"]


def test_an_experts_annotation_or_correction_is_gold_until_they_are_no_expert(tmp_path):
    corrected = annotation(4, "dog", updated_by=EXPERT, created_at=BORN, updated_at=LATER)
    copied = [{"id": 1, **CATS[0]}, annotation(EXPERT, "cat", parent_annotation=1)]
    console = project(
        tmp_path, task(1, [*CATS, annotation(EXPERT, "dog")]), task(2, [*CATS, corrected]), task(3, copied)
    )
    assert [label(console, number) for number in (1, 2, 3)] == [("dog", "gold"), ("dog", "gold"), ("cat", "gold")]
    assert console.outcome(1)["answers"]["label"]["unreviewed"] == "cat"

    set_experts(console.context, 1, [])
    console.work()
    assert label(console, 1) == ("cat", "consensus")
    with pytest.raises(InputError, match="no user with the id '77'"):
        set_experts(console.context, 1, ["77"])


def test_what_only_bears_an_experts_name_is_no_decision(tmp_path):
    imported = annotation(EXPERT, "dog", updated_by=None)
    rewritten = annotation(EXPERT, "dog", updated_by=4, created_at=BORN, updated_at=LATER)
    skipped = annotation(EXPERT, choice("dog"), was_cancelled=True)
    console = project(tmp_path, *(task(n, [*CATS, each]) for n, each in enumerate((imported, rewritten, skipped), 1)))
    assert [label(console, number) for number in (1, 2, 3)] == [("cat", "consensus")] * 3


def test_the_later_of_a_decision_and_an_experts_annotation_holds(tmp_path):
    earlier, later = (annotation(EXPERT, "dog", updated_at=at) for at in (BORN, "2999-01-01T00:00:00Z"))
    console = project(tmp_path, task(1, [*CATS, earlier]), task(2, [*CATS, later]))
    for number in (1, 2):
        console.stored.reviews.decide(number, BORN, {"label": "bird"}, {})
    console.work()
    assert [label(console, number) for number in (1, 2)] == [("bird", "gold"), ("dog", "gold")]
