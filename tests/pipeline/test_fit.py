import numpy as np
import pytest

from label_studio_dav.errors import InputError
from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.pipeline.outcomes import is_blind
from label_studio_dav.pipeline.predictions import LABEL, SCORE, STATUS, writes_for
from label_studio_dav.studio.results import PREFILL
from tests.live.harness import PETS, choice, choices_config, planted
from tests.pipeline.projects import BORN, annotation, fitted, outcome_of, task, voted

DATA, TRUTH = planted(200)
SIZE = '<Choices name="size" toName="item"><Choice value="small"/><Choice value="large"/></Choices>'


def crowd(count=120):
    """The first tasks have three right votes, and the rest none."""
    return [voted(n, [TRUTH[n]] * 3 * (n < count), DATA[n]) for n in range(len(DATA))]


def test_a_new_vote_is_applied_without_a_refit_and_much_as_a_refit_would(context):
    with fitted(context, crowd()) as run:
        run.stored.tasks.save([voted(150, [TRUTH[150]], DATA[150])], dirty=True)
        fit.update(run)
        quick = outcome_of(run, 150)
        assert (run.state.fit.count, quick["source"], quick["prefill"]) == (1, "single", None)
        fit.refit(run)
        assert quick["confidence"] == pytest.approx(outcome_of(run, 150)["confidence"], abs=0.02)


def test_a_refit_waits_until_enough_has_changed(context):
    with fitted(context, crowd()) as run:
        run.state.fit.finished_at, run.state.fit.changed_at, run.state.fit.changed = 0, 4e9, 5
        assert not fit.refit_if_due(run)
        run.state.fit.changed = 6
        assert fit.refit_if_due(run)
        run.state.fit.changed_at, run.state.fit.changed = 0, 1  # or the project has gone quiet
        assert fit.refit_if_due(run)


def test_a_vote_during_a_refit_is_not_overwritten_by_it(context):
    late = voted(150, [TRUTH[150]], DATA[150])

    def meanwhile():
        if not run.touched:
            run.stored.tasks.save([late], dirty=True)
            run.touched.append(150)
            assert fit.apply(run, [late])

    with fitted(context, crowd()) as run:
        fit.refit(run, meanwhile)
        assert outcome_of(run, 150)["votes"] == 1
        assert run.stored.tasks.dirty() == [late]


def test_prefills_are_right_and_spare_the_blind_share(context):
    with fitted(context, crowd(), blind_share=0.3) as run:
        offers = {n: outcome_of(run, n)["prefill"] for n in range(200)}
        blind = {n for n in range(120, 200) if is_blind(n, BORN, run.state.settings)}
    assert 12 < len(blind) < 36
    offered = {n: offer["result"][0]["value"]["choices"][0] for n, offer in offers.items() if offer}
    assert len(offered) > 45
    assert offered == {n: TRUTH[n] for n in offered if n >= 120 and n not in blind}


def test_a_field_that_annotators_do_not_see_is_used_only_when_named(context):
    noise = planted(200, seed=9)[0]
    tasks = [voted(n, [TRUTH[n]] * 3 * (n < 120), noise[n] | {"answer": TRUTH[n]}) for n in range(200)]
    with fitted(context, tasks) as run:
        assert not any(outcome_of(run, n)["prefill"] for n in range(200))
        run.state.backend.extra_params = {"fields": ["answer"], "blind_share": 0}
        fit.update(run)
        assert all(outcome_of(run, n)["answers"]["label"]["answer"] == TRUTH[n] for n in range(120, 200))
        run.state.backend.extra_params = {"fields": ["answr"]}
        with pytest.raises(InputError, match="'answr'"):
            fit.update(run)


@pytest.mark.parametrize("useful", [True, False])
def test_another_model_gets_the_weight_that_it_earns(context, useful):
    guesses = TRUTH if useful else np.random.default_rng(3).choice(PETS, 200)
    tasks = [
        voted(n, [TRUTH[n]] * 3 * (n < 120), predictions=[{"id": n, "model_version": "v2", "result": choice(guess)}])
        for n, guess in enumerate(guesses)
    ]
    with fitted(context, tasks, model_version="v2") as run:
        confidence = np.mean([outcome_of(run, n)["confidence"] for n in range(120, 200)])
    assert confidence > 0.85 if useful else confidence < 0.5


def test_a_task_is_settled_only_when_each_control_is(context):
    def both(n, sizes):
        results = [choice(TRUTH[n]) + (choice(size, "size") if size else []) for size in sizes]
        return voted(n, results, DATA[n])

    tasks = [both(n, ["small" if n % 2 else "large"] * 3) for n in range(2, 100)]
    with fitted(context, [both(0, ["small", "large"]), both(1, [None]), *tasks], choices_config(more=SIZE)) as run:
        split, blank, agreed = (outcome_of(run, n) for n in range(3))
    assert (split["status"], split["answers"]["label"]["status"]) == ("disputed", "settled")
    assert (blank["status"], list(blank["answers"])) == ("open", ["label"])
    assert agreed["status"] == "settled"


def test_a_decision_is_gold_until_it_is_undone(context):
    other = next(label for label in PETS if label != TRUTH[0])
    with fitted(context, crowd()) as run:
        run.stored.reviews.decide(0, BORN, {"label": other}, {"label": TRUTH[0]})
        take_requests(run)
        for step in (fit.update, fit.refit):
            step(run)
            assert (outcome_of(run, 0)["source"], outcome_of(run, 0)["answers"]["label"]["answer"]) == ("gold", other)
        run.stored.reviews.undo(0)
        take_requests(run)
        fit.update(run)
        assert outcome_of(run, 0)["answers"]["label"]["answer"] == TRUTH[0]


@pytest.mark.parametrize("tasks", [[], [task(1)], [task(1, [annotation(1, [])])]], ids=["none", "untouched", "blank"])
def test_no_votes_give_no_label(context, tasks):
    with fitted(context, tasks) as run:
        assert run.state.fit.inputs
        assert [outcome["source"] for outcome in run.stored.outcomes.get([1]).values()] == [None] * len(tasks)


def test_only_what_matters_is_written(context):
    with fitted(context, crowd()) as run:
        outcome, config = outcome_of(run, 0), run.state.config

    def writes(*predictions):
        return writes_for(task(0, data=DATA[0], is_labeled=True) | {"predictions": list(predictions)}, outcome, config)

    (created,) = writes({"id": 1, "version": "theirs", "score": 1, "result": choice("cat")})
    stored = created.new | {"id": 2}
    assert created.old is None
    assert writes(stored) == writes(stored | {"score": stored["score"] - 0.01}) == []
    changes = [{"score": 0.5}, {"version": "dav-consensus-open"}, {"result": []}]
    assert [writes(stored | change)[0].level for change in changes] == [SCORE, STATUS, LABEL]
    assert [(write.old["id"], write.new) for write in writes(stored, stored | {"id": 3})] == [(3, None)]
    (withdrawn,) = writes(stored, {"id": 4, "version": PREFILL, "score": 0.9, "result": choice("cat")})
    assert withdrawn.new["result"] == []
