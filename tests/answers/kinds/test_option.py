import numpy as np
import pandas as pd

from label_studio_dav import aggregate
from tests.answers.kinds import crowds


def test_any_number_of_options_merge_and_each_label_was_given_to_its_task():
    votes, truth = crowds.option(1200)
    labels = aggregate(votes, kind="option").labels.label
    assert set(labels.items()) <= set(zip(votes.task, votes.label, strict=True))
    assert (labels == truth.label).mean() > votes.label.eq(truth.label[votes.task].to_numpy()).mean() + 0.1


def test_the_content_prefills_shared_options_but_never_imposes_one():
    content = pd.DataFrame({"task": range(102), "x": np.arange(102) % 2 + np.random.default_rng(0).normal(0, 0.1, 102)})
    votes = pd.DataFrame(
        [(t, who, "ab"[t % 2]) for t in range(100) for who in "pq"], columns=["task", "annotator", "label"]
    )
    votes.loc[len(votes)] = 100, "p", "rare"
    result = aggregate(votes, content, kind="option", alpha0=10)
    assert result.labels.loc[100, ["label", "status"]].tolist() == ["rare", "disputed"]
    assert result.labels.label[101] is None and result.prefills.label[101] == "b"


def test_a_changed_prefill_counts_as_shown_and_the_notes_are_kept():
    truth = np.arange(400) % 3
    shown = np.where(np.arange(400) % 3 == 0, truth + 1, truth)
    careful = pd.DataFrame({"task": range(400), "annotator": "careful", "label": truth, "shown": shown})
    blind = careful.assign(annotator="blind", shown=None)
    votes = pd.concat([careful, blind, careful.assign(annotator="idle", label=shown)])
    annotators = aggregate(votes, kind="option").annotators
    assert annotators.prefilled.to_dict() == {"blind": 0, "careful": 400, "idle": 400}
    assert annotators.accepts_all.to_dict() == {"blind": False, "careful": False, "idle": True}
    assert any("unverified" in note for note in aggregate(careful, kind="option").notes)
