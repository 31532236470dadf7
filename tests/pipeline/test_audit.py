import numpy as np
import pytest
from scipy.stats import binomtest

from label_studio_dav.consensus.metrics.intervals import share_interval
from label_studio_dav.pipeline import fit, steer
from label_studio_dav.pipeline.audit import audit_summary, update_audit
from label_studio_dav.pipeline.audit_sample import draw
from label_studio_dav.pipeline.cycle import take_requests
from label_studio_dav.pipeline.outcomes import is_blind
from label_studio_dav.reports.status import project_status
from tests.live.harness import PETS, planted
from tests.pipeline.projects import BORN, fitted, voted


def review(run, truth, tasks):
    for task, outcome in run.stored.outcomes.get(tasks).items():
        run.stored.reviews.decide(task, BORN, {"label": truth[task]}, {"label": outcome["answers"]["label"]["answer"]})
    take_requests(run)
    fit.refit(run)
    update_audit(run)


def exported_accuracy(run, truth):
    outcomes = run.stored.outcomes.get(range(len(truth)))
    return np.mean([outcome["answers"]["label"]["answer"] == truth[task] for task, outcome in outcomes.items()])


def simulated(count, spread, accuracy, votes=1):
    data, truth = planted(count, spread=spread)
    random = np.random.default_rng(1)

    def answer(label):
        return label if random.random() < accuracy else str(random.choice([p for p in PETS if p != label]))

    return [voted(n, [answer(truth[n]) for _ in range(votes)], data[n]) for n in range(count)], truth


@pytest.mark.parametrize(("accuracy", "size"), [(0.6, 30), (0.9, 50), (0.95, 100), (0.995, 100)])
def test_the_interval_covers_the_true_accuracy(accuracy, size):
    random = np.random.default_rng(0)
    right = random.hypergeometric(round(2000 * accuracy), round(2000 * (1 - accuracy)), size, 3000)
    low, high = np.array([share_interval(count, size) for count in right]).T
    assert ((low <= accuracy) & (accuracy <= high)).mean() >= 0.945
    assert (low[0], high[0]) == pytest.approx(tuple(binomtest(right[0], size).proportion_ci()))


def test_an_audit_measures_the_export_and_calibrates(context):
    tasks, truth = simulated(500, spread=5, accuracy=0.75)
    with fitted(context, tasks, audit_size=0) as run:
        review(run, truth, range(20))  # chosen by hand, so no sample
        assert audit_summary(run.stored)["accuracy"] is None
        drawn = [*draw(run.stored, run.state, 100), *draw(run.stored, run.state, 50)]
        assert len(set(drawn) - set(range(20))) == 150
        review(run, truth, drawn)
        summary = audit_summary(run.stored)
        assert summary["accuracy"] == pytest.approx(exported_accuracy(run, truth), abs=0.06)
        assert summary["at_least"] < exported_accuracy(run, truth)
        assert not summary["backs_model"]
        assert run.stored.get("learned")["controls"]["label"]["learned"]["calibrated_on"] >= 150


def test_the_audit_backs_the_model_only_while_it_is_right(context):
    tasks, truth = simulated(300, spread=0.3, accuracy=0.95, votes=3)
    with fitted(context, tasks, audit_size=0) as run:
        drawn = draw(run.stored, run.state, 120)
        review(run, truth, drawn)
        assert audit_summary(run.stored)["backs_model"]
        review(run, [PETS[PETS.index(label) - 1] for label in truth], drawn[:10])
        assert not audit_summary(run.stored)["backs_model"]


def test_tasks_close_on_the_domain_vote_only_while_the_audit_backs_it(context):
    def closed():
        moves = steer.plan(run, steering=True)
        return {move.task for move in moves if move.is_labeled and not move.visits}

    tasks, truth = simulated(300, spread=0.3, accuracy=0.95, votes=3)
    tasks[200:] = [each | {"annotations": []} for each in tasks[200:]]
    with fitted(context, tasks, budget="steer", close_on_model=True) as run:
        assert closed() == set()
        assert "audit has not proved its accuracy" in project_status(run.stored)["warnings"][-1]
        review(run, truth, draw(run.stored, run.state, 120))
        unseen = closed() - set(run.stored.reviews.decisions())
        assert len(unseen) > 25
        assert not any(is_blind(task, BORN, run.state.settings) for task in unseen)


def test_the_ledger_adds_up(context):
    tasks, truth = simulated(200, spread=0.3, accuracy=0.9, votes=2)
    with fitted(
        context, [*tasks[:150], *(each | {"annotations": []} for each in tasks[150:])], price_per_vote=0.5
    ) as run:
        run.stored.reviews.decide(draw(run.stored, run.state, 1)[0], BORN, {"label": truth[0]}, {})
        status = project_status(run.stored)
        settled = sum(o["status"] == "settled" for o in run.stored.outcomes.get(range(150)).values())
    ledger = status["ledger"]
    assert (ledger["spent"], ledger["fixed_total"], ledger["saved"]) == (300, 600, settled - 1)
    assert 50 + 150 - settled <= ledger["forecast"] <= 120
    assert ledger["money"]["saved"] == ledger["saved"] / 2
