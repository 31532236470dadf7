"""Exports of regions in other media, relations and questions by item, with their config and without."""

import json

import pandas as pd
import pytest

from label_studio_dav import aggregate, files
from label_studio_dav.studio.config import parse_config
from label_studio_dav.studio.results import read_answer
from tests.answers.kinds.editor import PLACED, PLACES_CONFIG, PLACES_DATA
from tests.pipeline.projects import annotation

QUESTIONS = {question.name: question for question in parse_config(PLACES_CONFIG).questions}


def merged(inputs):
    return aggregate(inputs.votes, kind=inputs.kind.name, classes=inputs.classes)


@pytest.mark.parametrize("name", QUESTIONS)
def test_an_export_gives_what_all_three_drew(save, read, name):
    task = {"id": 1, "data": PLACES_DATA, "annotations": [annotation(user, PLACED) for user in (1, 2, 3)]}
    path = save(json.dumps([task]), "export.json")
    wanted = read_answer(QUESTIONS[name], PLACED, PLACES_DATA)
    for config in [save(PLACES_CONFIG, "config.xml")] + [None] * ("{{" not in name):
        inputs = read(path, control=name, config=config)
        assert inputs.kind is QUESTIONS[name].kind and not inputs.notes
        assert list(inputs.kind.answers(merged(inputs)).values()) == [wanted]


@pytest.mark.parametrize("name", [name for name, question in QUESTIONS.items() if question.kind.draws])
def test_the_regions_that_we_write_can_be_read_as_votes(read, tmp_path, name):
    kind = QUESTIONS[name].kind
    wanted = read_answer(QUESTIONS[name], PLACED, PLACES_DATA)
    rows = pd.DataFrame({"task": 1, "annotator": ["a", "b"], "label": [wanted] * 2})
    files.write_table(rows, tmp_path / "votes.csv")
    assert list(kind.answers(merged(read(tmp_path / "votes.csv", kind=kind.name))).values()) == [wanted]


def test_a_table_with_a_row_for_each_item(save, read):
    rows = [
        f"1,{who},{item},{label}"
        for who, labels in zip("abc", ["xy", "xy", "yy"], strict=True)
        for item, label in enumerate(labels)
    ]
    inputs = read(save("\n".join(["task,annotator,item_index,label", *rows])), kind="choice_by_item")
    assert merged(inputs).labels.label[1] == [{"item_index": 0, "label": "x"}, {"item_index": 1, "label": "y"}]
