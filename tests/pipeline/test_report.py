"""The report's figures, against planted annotators and an independent alpha."""

import numpy as np
import pandas as pd
import pytest
from crowdkit.metrics.data import alpha_krippendorff

from label_studio_dav.consensus.metrics import agreement
from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.evidence import Brief
from label_studio_dav.reports import comparisons
from label_studio_dav.reports.annotators import annotator_figures, audited_accuracy
from label_studio_dav.reports.comparisons import Comparisons
from label_studio_dav.reports.overview import delivered_answers, project_report
from label_studio_dav.reports.preview import preview_alpha0
from label_studio_dav.studies.simulate import simulate
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import PREFILL, mark
from label_studio_dav.studio.votes import Ballots, Vote
from tests.live.harness import PETS, choice, choices_config, planted
from tests.pipeline.projects import BORN, annotation, fitted, task, voted
from tests.web.mixed import CONFIG, CONTROLS, mixed_task

NUMBERS = '<View><Text name="item" value="$item"/><Number name="label" toName="item"/></View>'


def compared(rows, config=None, gold=None):
    """Rows are task, annotator and answer."""
    ballots = Ballots(parse_config(config or choices_config()).questions[0])
    ballots.votes = [Vote(task, str(who), answer, None, BORN, None) for task, who, answer in rows]
    ballots.gold = gold or {}
    return Comparisons(ballots, {row[0]: Brief(BORN, {}, "", True, 0, False, {}) for row in rows})


def people(rows, **options):
    return {person["id"]: person for person in annotator_figures(compared(rows, **options), {}, {})}


def crowd(habits, tasks=400, overlap=3, seed=0, labels=PETS, shares=None):
    """A habit is an accuracy, or a function from the true class to the vote."""
    random, count = np.random.default_rng(seed), len(labels)

    def vote(habit, truth):
        if callable(habit):
            return habit(truth, random)
        return truth if random.random() < habit else (truth + random.integers(1, count)) % count

    return [
        (task, who, labels[vote(habits[who], truth)])
        for task, truth in enumerate(random.choice(count, tasks, p=shares))
        for who in random.choice(len(habits), overlap, replace=False)
    ]


def reference_alpha(rows, **distance):
    return alpha_krippendorff(pd.DataFrame(rows, columns=["task", "worker", "label"]), **distance)


def test_alpha_equals_crowd_kits_with_uneven_overlap():
    rows = [row for n, row in enumerate(crowd([0.9, 0.8, 0.7, 0.6, 0.8], overlap=4)) if n % 7 > 2]
    assert compared(rows).alpha() == pytest.approx(reference_alpha(rows))


def test_alpha_of_numbers_follows_their_distance():
    random = np.random.default_rng(0)
    rows = [(n, who, round(n % 10 + random.normal(0, 1))) for n in range(200) for who in range(3)]
    expected = reference_alpha(rows, distance=lambda a, b: abs(a - b))
    assert compared(rows, NUMBERS).alpha() == pytest.approx(expected, abs=0.015)


def test_sampling_keeps_alpha(monkeypatch):
    rows = crowd([0.8] * 12, tasks=600, overlap=10)
    exact = compared(rows).alpha()
    monkeypatch.setattr(agreement, "MAX_VOTE_PAIRS", 9000)
    monkeypatch.setattr(comparisons, "MAX_CELLS", 12_000)
    sampled = compared(rows)
    assert not sampled.sample.whole
    assert len(sampled.distance) <= 9000
    assert sampled.alpha() == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("rows", [[], [(1, 1, "cat"), (2, 1, "dog")], [(1, 1, "cat"), (1, 2, "cat")]])
def test_without_two_votes_or_two_classes_nothing_is_claimed(rows):
    assert compared(rows).alpha() is None
    assert all(person["accuracy"] is None and not person["flags"] for person in people(rows).values())


@pytest.mark.parametrize(("labels", "overlap"), [(PETS, 3), (PETS[:2], 3), (PETS, 2)])
def test_intervals_cover_the_planted_accuracy(labels, overlap):
    truth = [0.95, 0.9, 0.85, 0.8, 0.7, 0.6]
    found = [people(crowd(truth, overlap=overlap, seed=seed, labels=labels)) for seed in range(20)]
    estimate, low, high = np.array([[run[str(n)]["accuracy"] for n in range(6)] for run in found]).T
    planted = np.array(truth)[:, None]
    assert ((low <= planted) & (planted <= high)).mean() >= 0.9
    assert np.abs(estimate.mean(axis=1) - truth).max() < 0.03


def test_where_mistakes_are_shared_only_the_audit_measures_accuracy():
    covered = []
    for seed in range(10):
        truth = pd.DataFrame({"task": range(300), "label": list(PETS) * 100})
        rows = simulate(truth, reliability=0.8, overlap=4, shared=0.6, seed=seed).to_numpy().tolist()
        ballots = Ballots(parse_config(choices_config()).questions[0])
        ballots.votes = [Vote(task, who, answer, None, BORN, None) for task, who, answer in rows]
        ballots.gold = truth["label"][:150].to_dict()
        covered += [low <= 0.8 <= high for _, low, high in audited_accuracy(ballots, range(100), 0).values()]
    assert len(covered) == 40 and np.mean(covered) >= 0.9
    assert all(person["accuracy"][0] > 0.8 for person in people(rows).values())  # which the console calls agreement


def test_nobody_is_scored_against_their_own_vote():
    shared = crowd([0.9, 0.9, 0.9, 1 / 3], overlap=2)
    alone = [(1000 + n, 3, PETS[n % 3]) for n in range(500)] + [(2000 + n, 9, PETS[n % 3]) for n in range(50)]
    before, after = people(shared), people(shared + alone)
    assert after["3"]["votes"] == before["3"]["votes"] + 500
    assert after["3"]["accuracy"][0] == pytest.approx(before["3"]["accuracy"][0], abs=0.01)
    assert after["3"]["accuracy"][2] < 0.45
    assert after["9"]["accuracy"] is None


def test_on_gold_accuracy_is_a_count():
    rows = [(n, 1, "cat" if n < 30 else "dog") for n in range(40)]
    (person,) = people(rows, gold=dict.fromkeys(range(40), "cat")).values()
    assert person["accuracy"] == pytest.approx([0.75, 0.6, 0.86], abs=0.02)
    assert sorted(person["cells"]) == [[0, 0, 30], [0, 1, 10]]


@pytest.mark.parametrize("shares", [None, [0.8, 0.1, 0.1]])
def test_random_constant_and_contrary_annotators_are_flagged(shares):
    habits = [lambda _, random: random.integers(3), lambda *_: 0, lambda truth, _: (truth + 1) % 3, *[0.9] * 4]
    found = people(crowd(habits, tasks=900, shares=shares))
    assert [found[str(n)]["flags"] for n in range(7)] == [["random"], ["constant"], ["contrary"], [], [], [], []]


def test_one_contrary_person_of_three_does_not_taint_the_others():
    found = people(crowd([0.9, 0.9, 0.1], labels=PETS[:2]))
    assert [found[who]["flags"] for who in "012"] == [[], [], ["contrary"]]
    assert found["0"]["accuracy"][0] > 0.8 > 0.2 > found["2"]["accuracy"][0]


@pytest.mark.parametrize(
    ("habits", "options"),
    [
        ([0.9, 0.8, 0.7, 0.65], {"tasks": 60}),
        ([0.99] * 4, {"shares": [0.97, 0.02, 0.01]}),
        ([0.5] * 4, {}),
        ([0.9, 0.34], {"overlap": 2}),  # nothing says which of the two is at fault
    ],
)
def test_people_are_not_flagged_without_cause(habits, options):
    flagged = [
        p["id"] for seed in range(10) for p in people(crowd(habits, seed=seed, **options)).values() if p["flags"]
    ]
    assert not flagged


def test_confusions_and_differences_from_majority(context):
    data, truth = planted(90)
    votes = [[label] * 3 for label in truth]
    cats = [n for n, label in enumerate(truth) if label == "cat"]
    for n in cats[:4]:
        votes[n] = ["dog", "dog", "cat"]
    votes[cats[4]] = ["cat", "bird"]
    with fitted(context, [voted(n, votes[n], data[n]) for n in range(90)], alpha0=10) as run:
        run.stored.reviews.decide(cats[0], BORN, {"label": "bird"}, {})
        fit.refit(run)
        report = project_report(run.stored, run.state)["controls"]["label"]
    pairs = [([report["classes"][code] for code in pair["classes"]], pair["tasks"]) for pair in report["confusions"]]
    assert pairs == [(["cat", "dog"], 4), (["cat", "bird"], 1)]
    assert report["confusions"][0]["examples"] == cats[:3]
    assert report["majority"] == {
        "led": 89,
        "tied": 1,
        "differ": 3,
        "by_gold": 1,
        "changes": [(n, "dog", "cat") for n in cats[1:4]],
    }


def test_every_kind_has_figures_that_find_the_careless_annotator(context):
    made = [mixed_task(n, (1, 0.95, 0.9, 0)) for n in range(60)]
    tasks = [voted(n, results, data) for n, (data, results) in enumerate(made)]
    with fitted(context, tasks, CONFIG, fields=["text"]) as run:
        controls = project_report(run.stored, run.state)["controls"]
    assert tuple(controls) == CONTROLS
    for name, report in controls.items():
        scores = pd.Series({person["id"]: person["agreement"][0] for person in report["annotators"]})
        assert scores.idxmin() == "4", name
        assert 0.1 < report["alpha"] < 0.9, name
    # Guessing a side agrees half the time, though no two tasks show the same items.
    (guesser,) = (person for person in controls["better"]["annotators"] if person["id"] == "4")
    assert guesser["agreement"][1] < 0 < guesser["agreement"][2]


def test_who_accepts_every_prefill_in_a_second_is_flagged(context):
    data, truth = planted(240, spread=1.0)
    offered = [PETS[int(np.argmax(list(each["item"].values())))] for each in data]
    tasks = []
    for n in range(240):
        kept = [{**choice(offered[n])[0], "id": f"{mark(PREFILL, offered[n])}-0"}]
        careful = [annotation(user, truth[n], lead_time=9) for user in (2, 3)]
        tasks.append(task(n, [annotation(1, kept, lead_time=1)] * (n % 3 > 0) + careful, data[n]))
    with fitted(context, tasks) as run:
        found = project_report(run.stored, run.state)["controls"]["label"]["annotators"]
    assert {person["id"]: person["flags"] for person in found} == {"1": ["accepts_all", "hasty"], "2": [], "3": []}


def test_the_preview_names_exactly_the_labels_that_saving_changes(context):
    data, truth = planted(150, spread=0.8)
    random = np.random.default_rng(1)
    votes = [
        [t if random.random() < 0.7 else PETS[random.integers(3)] for _ in range(n % 4)] for n, t in enumerate(truth)
    ]
    with fitted(context, [voted(n, votes[n], data[n]) for n in range(150)]) as run:
        rows = {row["alpha0"]: row for row in preview_alpha0(context, 1, [2.5], lambda _: None)["rows"]}
        before = delivered_answers(run.stored, list(range(150)))[0]["label"]
        assert rows["auto"]["tasks"] == 0
        for value in (0, 1, 2.5, 10):
            run.state.backend.extra_params = {"alpha0": value}
            fit.update(run)
            after = delivered_answers(run.stored, list(range(150)))[0]["label"]
            changed = [(n, "label", before[n], after[n]) for n in range(150) if votes[n] and before[n] != after[n]]
            assert changed
            assert (rows[value]["tasks"], rows[value]["changes"]) == (len(changed), changed)
