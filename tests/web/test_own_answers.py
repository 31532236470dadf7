"""Answers that a reviewer types, ticks, orders or picks, and where the pages show that candidates differ."""

import json
import re

import pytest
from flask import g
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav.admin import region_pool
from label_studio_dav.reports.differences import contrast, marked
from label_studio_dav.web.console.review_form import Shown
from tests.pipeline.projects import voted
from tests.web.console import Console, hidden, words
from tests.web.mixed import CONFIG, CONTROLS, mixed_task
from tests.web.reviewed import BOXES, FILLER, NOTE, SPANS, car_park, item, ticked, view, ward_note
from tests.web.test_review import sheet

TREE = '<Choice value="Animal"><Choice value="Cat"/></Choice><Choice value="Plant"/>'
LISTED = {"text": "x", "items": [{"id": name, "title": name.upper()} for name in "abc"]}
LIST = '<List name="item" value="$items"/>'

# The control, what annotators sent, the fields that the reviewer sends, and the answer that those are.
CASES = {
    "text": (
        view('<TextArea name="it" toName="item"/>'),
        item("it", "textarea", text=["Take 15 mg"]),
        {"text": " Take 50 mg\r\ndaily "},
        "Take 50 mg\ndaily",
    ),
    "number": (view('<Number name="it" toName="item"/>'), item("it", "number", number=15), {"number": "50.5"}, 50.5),
    "set": (
        view('<Choices name="it" toName="item" choice="multiple"><Choice value="a"/><Choice value="b"/></Choices>'),
        item("it", "choices", choices=["a"]),
        {"tick": ticked("b", "a")},
        ["a", "b"],
    ),
    "taxonomy": (
        view(f'<Taxonomy name="it" toName="item">{TREE}</Taxonomy>'),
        item("it", "taxonomy", taxonomy=[["Plant"]]),
        {"tick": ticked(["Animal", "Cat"]), "other": "Plant / Fern\r\n"},
        [["Animal", "Cat"], ["Plant", "Fern"]],
    ),
    "ranking": (
        view('<Ranker name="it" toName="item"/>', LIST),
        item("it", "ranker", ranker={"it": ["b", "a", "c"]}),
        {"item": list("abc"), "place": ["2", "3", "1"], "bucket": ["it"] * 3},
        ["c", "a", "b"],
    ),
    "buckets": (
        view('<Ranker name="it" toName="item"><Bucket name="good"/></Ranker>', LIST),
        item("it", "ranker", ranker={"_": ["a", "c"], "good": ["b"]}),
        {"item": list("abc"), "place": ["3", "2", "1"], "bucket": ["good", "_", "good"]},
        ["bucket:_", "b", "bucket:good", "c", "a"],
    ),
}


def own(fields):
    return {f"own0.{name}": value for name, value in fields.items()}


def without_tokens(page):
    return re.sub(r'name="csrf_token" value="[^"]*"', "", page.partition("<main")[2])


def picks(page):
    """Each region's field, in the order of the page, with the words of its row."""
    rows = re.findall(r'<li class="region".*?</li>', page, re.DOTALL)
    return {re.search(r'name="(own\d+\.region\d+)"', row)[1]: words(f"<main>{row}") for row in rows}


@pytest.mark.parametrize("case", CASES)
def test_an_answer_that_nobody_gave_can_be_entered_and_the_audits_page_does_not_depend_on_the_votes(tmp_path, case):
    config, vote, fields, answer = CASES[case]
    console = Console(tmp_path, [voted(1, [], LISTED), voted(2, [[vote]] * 2, LISTED)], config, fields=[])
    console.draw(1)
    without_votes = console.get("/audit")
    console.stored.tasks.save([voted(1, [[vote]] * 2, LISTED)], dirty=True)
    console.work()
    assert without_tokens(console.get("/audit")) == without_tokens(without_votes)

    for task in (1, 2):  # in the audit, and outside it
        page = console.get(f"/tasks/{task}")
        assert all(f'name="{name}"' in page for name in own(fields))
        console.choose(page, "own", **own(fields))
    console.work()
    for task in (1, 2):
        verdict = console.outcome(task)["answers"]["it"]
        assert (verdict["answer"], verdict["source"]) == (answer, "gold")
    assert "On 0 of 1 reviewed" in words(console.get("/audit"))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "may not be left empty"),
        ("11", "outside the control's range"),
        ("2.25", "between its steps"),
        ("nan", "no number"),
        ("two", "cannot take what was entered"),
    ],
)
def test_a_refused_answer_names_its_cause_and_nothing_typed_is_lost(tmp_path, typed, cause):
    config = view(
        '<Number name="it" toName="item" max="10" step="0.5"/><TextArea name="why" toName="item" required="true"/>'
    )
    console = Console(tmp_path, [voted(1, [[item("it", "number", number=2)]], LISTED)], config, fields=[])
    reply = console.choose(console.get("/tasks/1"), "own", "own", **{"own0.number": typed, "own1.text": "A <b> reason"})
    assert reply.status_code == 400 and cause in words(reply.text)
    assert "A &lt;b&gt; reason</textarea>" in reply.text
    assert console.stored.reviews.decisions() == {}


def test_an_audit_of_every_kind_together_shows_no_vote_and_confirms_right_labels(tmp_path):
    tasks = [voted(n, mixed_task(n, (1, 1, 0.5))[1], mixed_task(n)[0]) for n in range(6)]
    console = Console(tmp_path, tasks, CONFIG, fields=["text"])
    labels = {n: sheet(console, n) for n in range(6)}
    console.draw(*range(6))
    for n in range(6):
        page, polls, choices, fields = console.get("/audit"), sheet(console, n).polls, [], {}
        assert not re.search(r"user \d|consensus|confidence|\d vote", words(page))
        assert "doubt" not in page and " checked" not in page
        for position, poll in enumerate(polls):
            ours = labels[n].delivered[poll.question.name]
            choices.append("own" if poll.entry else [each.answer for each in poll.candidates].index(ours))
            filled = poll.entry.filled(ours) if poll.entry else {}
            fields |= {f"own{position}.{name}": value for name, value in filled.items()}
        console.choose(page, *choices[:-1], "none" if n < 2 else choices[-1], **fields)
        assert tuple(console.stored.reviews.decision(n).answers) == CONTROLS
    console.work()
    assert "On 4 of 6 reviewed tasks" in words(console.get("/audit"))


def test_the_form_of_an_audit_holds_its_regions_in_no_telling_order(tmp_path):
    console = Console(tmp_path, [ward_note()], SPANS)
    ours = console.outcome(1)["answers"]["names"]["answer"]
    console.draw(1)
    page = console.get("/audit")
    with console.app.test_request_context():
        g.project = console.stored
        (offer,) = Shown.returned({"sheet": hidden(page, "sheet")}, 1).offers
    assert offer.answers == [] and len(offer.regions) == 21
    assert offer.regions[:20] != ours
    assert "neither kept nor dropped" in console.choose(page, "own").text


def test_one_doubtful_box_of_25_is_settled_alone(tmp_path):
    console = Console(tmp_path, [car_park()], BOXES, fields=[])
    page = console.get("/tasks/1")
    rows, doubtful = picks(page), picks(page.partition("Every answer has the other 23 regions")[0])
    assert [row.partition(" Keep")[0] for row in doubtful.values()] == [
        "Car consensus 2 votes: user 1, user 3",
        "Van 1 vote: user 3",
        "Car consensus 2 votes: user 1, user 2",
    ]
    assert page.count(' doubt"') == 3 and "<text" not in page
    missed, _, car = doubtful
    console.choose(page, "own", **{name: "drop" if name in (missed, car) else "keep" for name in rows})
    assert "23 × Car, 1 × Van" in words(console.get("/decisions"))
    reopened = console.get("/tasks/1")
    dropped = re.findall(r'name="(\S+)" value="drop"[^>]* checked', reopened)
    assert len(dropped) == 2 and dropped == [name for name, row in picks(reopened).items() if "decided" not in row]


def test_one_doubtful_span_of_20_is_shown_in_the_whole_note(tmp_path):
    console = Console(tmp_path, [ward_note()], SPANS)
    page = console.get("/tasks/1")
    note = re.search(r'<p class="text marked".*?</p>', page, re.DOTALL)[0]
    assert re.sub(r"<b>.*?</b>|<[^>]*>", "", note) == NOTE
    assert re.findall(r' doubt"[^>]*>([^<]*)', note) == ["gave ", "lithium", "menthol"]
    doubtful = picks(page.partition("Every answer has")[0])
    console.choose(page, "own", **dict.fromkeys(picks(page), "keep") | {list(doubtful)[1]: "drop"})
    spans = [NOTE[each["start"] : each["end"]] for each in console.stored.reviews.decision(1).answers["names"]]
    assert len(spans) == 20 and "gave lithium" in spans and "lithium" not in spans


def test_too_many_regions_are_chosen_among_as_whole_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(region_pool, "MAX_POOLED", 5)
    console = Console(tmp_path, [car_park()], BOXES, fields=[])
    console.draw(1)
    page = console.get("/audit")
    assert not picks(page) and page.count('class="drawing"') == 4  # the image, and the three answers that differ
    console.choose(page, 0)
    assert len(console.stored.reviews.decision(1).answers["boxes"]) >= 24


def test_the_words_that_differ_are_marked_and_never_cut_out(tmp_path):
    texts = [f"{FILLER * 20}Take {dose} mg. {FILLER * 20}" for dose in (15, 50)]
    votes = [[item("it", "textarea", text=[text])] for text in (texts[0], texts[0], texts[1], "No idea")]
    console = Console(tmp_path, [voted(1, votes, LISTED)], CASES["text"][0])
    page = console.get("/tasks/1")
    assert re.findall(r'<mark class="differs">([^<]*)', page) == ["15", "50"]
    console.choose(page, 1)
    assert re.search(r"Take 50 mg.* Take 15 mg", words(console.get("/decisions")))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["a", "b", "1.5", "猫", ","]), max_size=12).map(" ".join), max_size=4))
def test_marked_texts_are_whole_and_the_same_but_for_their_marks(texts):
    found = marked(texts, alike=0)
    assert ["".join(piece.text for piece in pieces) for pieces in found] == texts
    shared = {json.dumps(" ".join(p.text for p in pieces if not p.differs).split()) for pieces in found}
    assert len(shared) <= 1


def test_two_long_answers_that_differ_never_read_the_same():
    first, second = contrast(FILLER + "yes " + FILLER, FILLER + FILLER)
    assert "yes" in first and "yes" not in second and len(first) < 160
