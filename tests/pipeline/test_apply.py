"""A new vote on a control of any kind is taken in by the latest fit."""

import pytest

from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.reports.status import project_status
from tests.live.harness import PETS, choice, choices_config, planted
from tests.pipeline.projects import BORN, fitted, outcome_of, voted

DATA, TRUTH = planted(200)
OPTIONS = "".join(f'<Choice value="{name}"/>' for name in PETS)
TREE = f'<Choice value="pet">{OPTIONS}</Choice>'
CONFIG = choices_config(
    more=f"""
    <Text name="story" value="$story"/>
    <Labels name="spans" toName="story"><Label value="name"/></Labels>
    <TextArea name="caption" toName="item" required="true"/>
    <Rating name="stars" toName="item"/>
    <Taxonomy name="tree" toName="item">{TREE}</Taxonomy>
    <Choices name="own" toName="item" value="$options"/>
    """
)


def item(name, tag, value, to_name="item"):
    return {"from_name": name, "to_name": to_name, "type": tag, "value": value}


def result(label):
    return [
        *choice(label),
        *choice(label, "own"),
        item("spans", "labels", {"start": 0, "end": 3 + PETS.index(label), "labels": ["name"]}, "story"),
        item("caption", "textarea", {"text": [f"a {label}"]}),
        item("stars", "rating", {"rating": 1 + PETS.index(label)}),
        item("tree", "taxonomy", {"taxonomy": [["pet", label]]}),
    ]


def with_votes(n, count):
    data = DATA[n] | {"story": "Once upon a time", "options": [{"value": name} for name in PETS]}
    return voted(n, [result(TRUTH[n])] * count, data)


def test_no_kind_of_control_refits_the_project_for_a_vote(context):
    with fitted(context, [with_votes(n, 3 * (n < 120)) for n in range(200)], CONFIG) as run:
        for count in 1, 2:  # the second finds the domain votes that the first kept
            run.stored.tasks.save([with_votes(150, count)], dirty=True)
            fit.update(run)
        quick = outcome_of(run, 150)
        assert run.state.fit.count == 1
        fit.refit(run)
        full = outcome_of(run, 150)
    assert set(quick["answers"]) == {"label", "spans", "caption", "stars", "tree", "own"}
    assert set(quick["spare"]) == {"stars", "tree", "own"}
    for name, verdict in full["answers"].items():
        assert quick["answers"][name]["answer"] == verdict["answer"]
        assert quick["answers"][name]["confidence"] == pytest.approx(verdict["confidence"], abs=0.02)
        assert ("model" in quick["answers"][name]) == ("model" in verdict)


def test_a_method_that_labels_all_tasks_at_once_is_fitted_again(context):
    with fitted(context, [voted(n, [TRUTH[n]] * 2) for n in range(30)], method="dawid_skene") as run:
        run.stored.tasks.save([voted(0, [TRUTH[0]] * 3)], dirty=True)
        fit.update(run)
        assert (run.state.fit.count, outcome_of(run, 0)["votes"]) == (2, 3)


def test_a_fit_from_the_first_release_is_read_and_then_replaced(context):
    old = {"kind": "choice", "method": "auto", "alpha0": None, "notes": [], "learned": {"belief": {}}}
    with fitted(context, [voted(n, [TRUTH[n]] * 2) for n in range(30)]) as run:
        run.save(fit={"controls": {"label": old}, "notes": [], "unreadable": 0}, learned=None)
        assert project_status(run.stored)["controls"]["label"]["method"] == "auto"
        run.stored.tasks.save([voted(0, [TRUTH[0]] * 3)], dirty=True)
        fit.update(run)
        assert (run.state.fit.count, outcome_of(run, 0)["votes"]) == (2, 3)


def test_a_reviewed_task_keeps_the_answers_that_it_would_have_had_without_the_review(context):
    with fitted(context, [with_votes(n, 3) for n in range(60)], CONFIG) as run:
        before = outcome_of(run, 0)["answers"]
        given = {name: verdict["answer"] for name, verdict in before.items()}
        other = next(n for n in range(60) if TRUTH[n] != TRUTH[0])
        decided = {name: verdict["answer"] for name, verdict in outcome_of(run, other)["answers"].items()}
        run.stored.reviews.decide(0, BORN, decided, given)
        take_requests(run)
        for step in fit.update, fit.refit:
            step(run)
            after = outcome_of(run, 0)["answers"]
            assert {name: verdict["answer"] for name, verdict in after.items()} == decided
            assert {name: verdict["unreviewed"] for name, verdict in after.items()} == given
            assert all(0.5 < verdict["unreviewed_confidence"] < 1 for verdict in after.values())
