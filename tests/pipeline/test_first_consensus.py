"""A project's first consensus does not wait for slow content."""

import threading

import pytest

from label_studio_dav.features import text
from label_studio_dav.pipeline import fit
from label_studio_dav.pipeline.context import holding
from label_studio_dav.pipeline.fit_record import FitSummary
from tests.live.harness import choices_config
from tests.pipeline.projects import outcome_of, voted

SOUNDS = {"cat": "it purrs and meows", "dog": "it barks and growls"}


def said(number, label, votes=3):
    return voted(number, [label] * votes, {"text": f"{SOUNDS[label]} at hour {number}"})


@pytest.fixture
def slow_text(context, monkeypatch):
    """A hold on a project that has no fit, and the event for which the reading of its texts waits."""
    released, read = threading.Event(), text.text_blocks
    monkeypatch.setenv("DAV_TEXT_MODEL", "none")
    monkeypatch.setattr(text, "text_blocks", lambda *given: released.wait(60) and read(*given))
    monkeypatch.setattr(fit, "CONTENT_PATIENCE", 0)
    context.store.request([(1, "settings")])
    with holding(context, 1) as run:
        run.state.connected = run.state.sync.mirrored = True
        run.state.project.label_config = choices_config(SOUNDS, '<Text name="item" value="$text"/>')
        tasks = [said(number, label) for number, label in enumerate(list(SOUNDS) * 20)]
        run.stored.tasks.save([*tasks, said(40, "cat", votes=0), said(41, "dog", votes=0)], dirty=True)
        yield run, released


def test_votes_count_while_the_texts_are_read_and_the_content_joins_later(slow_text):
    run, released = slow_text

    def meanwhile():
        if released.is_set():
            return
        released.set()
        assert (outcome_of(run, 0)["answers"]["label"]["answer"], outcome_of(run, 40)["source"]) == ("cat", None)
        assert "still being read" in FitSummary.load(run.stored).notes[0]
        run.stored.tasks.save([fresh := said(41, "dog")], dirty=True)
        run.touched.append(41)
        assert fit.apply(run, [fresh])
        assert outcome_of(run, 41)["votes"] == 3

    fit.update(run, meanwhile)
    assert released.is_set()
    assert (outcome_of(run, 40)["answers"]["label"]["answer"], outcome_of(run, 41)["votes"]) == ("cat", 3)
    assert not (run.state.fit.awaits_content or FitSummary.load(run.stored).notes)


def test_a_worker_that_stops_before_the_content_is_in_takes_it_up_again(slow_text):
    run, released = slow_text

    def stop():
        released.set()
        raise InterruptedError

    with pytest.raises(InterruptedError):
        fit.update(run, stop)
    run.state.fit.finished_at -= 3600
    assert fit.refit_if_due(run)
    assert outcome_of(run, 40)["source"] == "model"
