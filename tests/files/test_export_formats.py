"""Every export of Label Studio reads alike. The flat ones are written by Label Studio's own converter."""

import json

import pytest
from label_studio_sdk.converter import Converter

from label_studio_dav.errors import InputError

TEXT, IMAGE = '<Text name="text" value="$text"/>', '<Image name="image" value="$image"/>'
AUDIO = '<Audio name="audio" value="$audio"/>'
PETS = '<Choice value="cat"/><Choice value="dog"/>'
LABEL = '<Label value="cat"/>'
BOX = {"x": 10, "y": 20, "width": 30, "height": 40, "rotation": 0, "rectanglelabels": ["cat"]}
PROJECTS = {
    "choice": (TEXT, "Choices", "", PETS, [{"choices": ["cat"]}], [{"choices": ["dog"]}]),
    "multi": (TEXT, "Choices", 'choice="multiple"', PETS, [{"choices": ["cat", "dog"]}], []),
    "taxonomy": (TEXT, "Taxonomy", "", PETS, [{"taxonomy": [["cat"], ["dog"]]}], [{"taxonomy": [["dog"]]}]),
    "rating": (TEXT, "Rating", 'maxRating="10"', "", [{"rating": 10}], [{"rating": 7}]),
    "number": (TEXT, "Number", "", "", [{"number": 2.5}], [{"number": 0}]),
    "text": (TEXT, "TextArea", "", "", [{"text": ["Tom {} sleeps"]}], [{"text": ["Tim {} sleeps"]}]),
    "spans": (TEXT, "Labels", "", LABEL, [{"start": 0, "end": 3, "text": "Tom", "labels": ["cat"]}], []),
    "audio": (AUDIO, "Labels", "", LABEL, [{"start": 1.2, "end": 1.9, "channel": 0, "labels": ["cat"]}], []),
    "boxes": (IMAGE, "RectangleLabels", "", LABEL, [BOX, BOX | {"x": 60}], [BOX]),
}


def project(name, users=(1, 2, 3), day=1):
    shown, tag, attributes, options, usual, odd = PROJECTS[name]
    field = shown.split('"')[1]
    config = f'<View>{shown}<{tag} name="answer" toName="{field}" {attributes}>{options}</{tag}></View>'
    item = {"from_name": "answer", "to_name": field, "type": tag.lower()}
    item |= {"original_width": 200, "original_height": 100} if field == "image" else {}

    def annotation(task, user):
        values = json.loads(json.dumps(odd if user == 3 else usual).replace("{}", str(task)))
        at = f"2026-01-0{day}T10:0{user}:00Z"
        result = [item | {"value": value} for value in values]
        saved = {"lead_time": 2.5, "created_at": at, "updated_at": at, "updated_by": user}
        return {"id": 10 * task + user, "completed_by": user, "result": result, **saved}

    tasks = [{"id": id, "data": {field: f"Tom {id}", "batch": "a"}, "annotations": []} for id in (1, 2, 3, 4)]
    for task in tasks[:3]:
        task["annotations"] = [annotation(task["id"], user) for user in users]
    return config, tasks


@pytest.fixture
def exported(save, tmp_path):
    def write(config, tasks, format, name="export"):
        source = save(json.dumps(tasks), f"{name}.json")
        if format == "JSON":
            return source
        if format == "storage":
            for task in tasks:
                for each in task["annotations"]:
                    stored = each | {"task": {"id": task["id"], "data": task["data"]}}
                    save(json.dumps(stored), f"storage/{each['id']}")
            return tmp_path / "storage"
        Converter(config, None).convert(str(source), str(folder := tmp_path / name / format), format, is_dir=False)
        (written,) = folder.iterdir()
        return written.rename(folder / f"{name}{written.suffix}")

    return write


@pytest.mark.parametrize("name", PROJECTS)
def test_every_export_gives_the_same_votes_with_and_without_the_config(exported, save, read, name):
    config, tasks = project(name)
    expected = read(exported(config, tasks, "JSON"), config=save(config, "config.xml"))
    assert len(expected.votes.drop_duplicates(["task", "annotator"])) == 9
    for format in "JSON", "JSON_MIN", "CSV", "TSV", "storage":
        path = exported(config, tasks, format)
        for inputs in read(path), read(path, config=save(config, "config.xml")):
            assert (inputs.kind, inputs.rows, len(inputs.votes)) == (expected.kind, expected.rows, len(expected.votes))
            assert inputs.question.control.target["tag"] == expected.question.control.target["tag"]
            assert list(inputs.fields) == list(expected.fields)
            assert name != "rating" or inputs.classes == expected.classes


@pytest.mark.parametrize("format", ["CSV", "JSON_MIN"])
def test_flat_exports_of_separate_installations_are_separate_people(exported, read, format):
    paths = [exported(*project("choice", [1], day), format, name) for day, name in enumerate(["ann", "bob"], 1)]
    for key in None, "text":
        assert read(*paths, key=key).votes["annotator"].value_counts().to_dict() == {"ann": 3, "bob": 3}


def test_two_flat_exports_of_one_project_count_each_vote_once(exported, read):
    old, new = exported(*project("choice", [1, 2]), "CSV", "old"), exported(*project("choice"), "CSV", "new")
    assert read(old, new).rows == read(new).rows


@pytest.mark.parametrize("format", ["JSON", "CSV"])
def test_a_shared_login_stops_the_reading_until_it_is_explained(exported, read, format):
    config, tasks = project("choice")
    for each in (each for task in tasks for each in task["annotations"]):
        each |= {"completed_by": 1, "updated_by": 1}
    path = exported(config, tasks, format)
    with pytest.raises(InputError, match=r"6 of 9.*--repeats"):
        read(path)
    assert [len(read(path, repeats=repeats).rows) for repeats in ("last", "separate")] == [3, 9]


def test_a_later_copy_with_other_answers_is_remarked_on(save, read):
    paths = []
    for day, user in (1, 2), (2, 3):
        _, tasks = project("choice", [user], day)
        for task in tasks[:3]:
            task["annotations"][0] |= {"completed_by": 1, "updated_by": 1}
        dated = [task | {"created_at": "2026-01-01", "updated_at": f"2026-01-0{day}"} for task in tasks]
        paths.append(save(json.dumps(dated), f"{day}.json"))
    assert "on 3 of them an answer differs" in read(*paths, key="text").said
    assert len(read(*paths, key="text", repeats="separate").rows) == 6


@pytest.mark.parametrize("format", ["JSON", "CSV"])
def test_boxes_on_several_pages_are_not_put_on_one(exported, read, format):
    config, tasks = project("boxes")
    for task in tasks:
        task["data"] = {"pages": ["a.png", "b.png"]}
        for each in task["annotations"]:
            each["result"] = [item | {"item_index": page} for page, item in enumerate(each["result"])]
    if format == "JSON":
        assert set(read(exported(config, tasks, format)).votes["item_index"].dropna()) == {0, 1}
    else:
        with pytest.raises(InputError, match="pages"):
            read(exported(config, tasks, format))


def test_a_config_that_does_not_fit_names_the_cause(exported, save, read):
    config, tasks = project("spans")
    path = exported(config, tasks, "JSON")
    repeated = config.replace("<View>", "<View>" + '<Repeater on="$a">' * 2)
    repeated = repeated.replace("</View>", "</Repeater></Repeater></View>")
    with pytest.raises(InputError, match="Repeater"):
        read(path, config=save(repeated.replace("answer", "answer_{{idx}}"), "config.xml"))
    with pytest.raises(InputError, match=r"'cat'.*leave out --config"):
        read(path, config=save(config.replace("cat", "pet"), "config.xml"))


def test_a_flat_export_that_was_edited_by_hand(exported, save, read):
    clean = exported(*project("choice"), "CSV")
    assert read(save(clean.read_text().replace('"cat"', '" Cat "', 1))).rows == read(clean).rows
    cut = exported(*project("spans"), "CSV", "spans").read_text().replace("]}]", "", 1)
    with pytest.raises(InputError, match=r"row \d.*cut short"):
        read(save(cut))


def test_one_project_in_two_formats_counts_once(exported, read):
    whole, flat = (exported(*project("choice"), format) for format in ("JSON", "CSV"))
    assert read(whole, flat, key="id").rows == read(whole).rows


@pytest.mark.parametrize("format", ["CSV", "JSON_MIN"])
def test_a_remark_is_not_taken_for_the_answer_on_which_all_agree(exported, read, format):
    config, tasks = project("choice", users=(1, 2))
    remark = {"from_name": "note", "to_name": "text", "type": "textarea", "value": {"text": ["blurry"]}}
    tasks[0]["annotations"][0]["result"].append(remark)
    path = exported(config.replace("</View>", '<TextArea name="note" toName="text"/></View>'), tasks, format)
    with pytest.raises(InputError, match="--control"):
        read(path)
    assert {label for *_, label in read(path, control="answer").rows} == {"cat"}
