"""Review, reports and export for regions in other media, relations and questions by item."""

import io
import json
import re

import pytest

from label_studio_dav.admin.own_answers import RegionPicks
from label_studio_dav.errors import InputError
from label_studio_dav.reports.export import export_project
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import read_answer
from tests.answers.kinds.editor import PLACED, PLACES_CONFIG, PLACES_DATA, changed
from tests.pipeline.projects import annotation, task
from tests.web.console import Console, words

QUESTIONS = parse_config(PLACES_CONFIG).questions


def test_a_disputed_task_is_reviewed_and_exported(tmp_path):
    other = changed([item for item in PLACED if item["type"] == "choices"], mood_0={"choices": ["sad"]})
    crowds = [[PLACED, other], *[[PLACED] * 2] * 3]
    tasks = [
        task(n, [annotation(*each) for each in enumerate(crowd, 1)], PLACES_DATA) for n, crowd in enumerate(crowds, 1)
    ]
    console = Console(tmp_path, tasks, PLACES_CONFIG)
    assert console.outcome(1)["status"] == "disputed"
    page = console.get("/tasks/1")
    for said in (
        "founded → Acme",
        "Ann Lee",
        "Oslo",
        "2024-03-01 10:00:03",
        "frames 4–11",
        "Print, Total",
        "Sum (item 2)",
    ):
        assert said in words(page)
    assert len(set(re.findall(r'<image href="([^"]*)"', page))) == 4  # a close-up on each image and each page
    (plot,) = re.findall(r'aria-label="speed over time">(.*?)</svg>', page, re.DOTALL)
    bands = [(float(start), float(end)) for start, end in re.findall(r'd="M([\d.]+) 0H([\d.]+)V', plot)]
    assert len(bands) == sum(item["type"] == "timeserieslabels" for item in PLACED)
    assert all(0 <= start <= end <= 1000 for start, end in bands)

    kept = dict.fromkeys(re.findall(r'name="(own\d+\.region\d+)"', page), "keep")
    choices = ["own" if question.kind.draws else "0" for question in QUESTIONS]
    assert console.choose(page, *choices, **kept).status_code == 200
    console.work()
    assert console.outcome(1)["source"] == "gold"
    console.post("/report")
    for path in ("/", "/annotators", "/report.html"):
        console.ready(path)

    export_project(console.context, 1, out := io.BytesIO(), "json")
    result = json.loads(out.getvalue())[0]["annotations"][0]["result"]
    for question in QUESTIONS:
        assert read_answer(question, result, PLACES_DATA) == console.outcome(1)["answers"][question.name]["answer"]
        if question.kind.draws:
            assert read_answer(question, result, PLACES_DATA) == read_answer(question, PLACED, PLACES_DATA)


def test_relations_are_kept_without_doubling_a_span_and_never_lost_in_silence():
    config = '<View><Text name="t" value="$t"/><Labels name="ner" toName="t"><Label value="PER"/><Label value="ORG"/>'
    (question,) = parse_config(f"{config}</Labels></View>").questions
    ann, acme = {"start": 0, "end": 3, "label": "PER"}, {"start": 12, "end": 16, "label": "ORG"}
    founded, owns = ({**ann, "links": [{"to": acme, "labels": [name]}]} for name in ("founded", "owns"))
    picks = RegionPicks(question, {"t": "Ann founded Acme"}, [ann, founded, owns, acme])

    def decided(*kept):
        return picks.read({f"region{n}": ["keep" if n in kept else "drop"] for n in range(4)})

    assert decided(0, 1, 2, 3) == [{**ann, "links": [{"to": acme, "labels": ["founded", "owns"]}]}, acme]
    assert decided(0) == [ann]
    with pytest.raises(InputError, match="a kept relation to a region that is dropped"):
        decided(1)
