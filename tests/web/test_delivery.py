"""The API, and the console's report, upload and filtered export."""

import io
import logging
import re

import pandas as pd
import pytest

from tests.live.harness import PETS
from tests.pipeline.projects import BORN, voted
from tests.web.console import PROJECT, Console, hidden, words

API = "/api/v1/projects"


@pytest.fixture
def console(tmp_path):
    tasks = [voted(n, [PETS[n % 3]] * 3 if n % 4 else [], {"text": f"note {n}"}) for n in range(40)]
    return Console(tmp_path, tasks, fields=[])


def shown_token(console):
    return re.search(r'readonly value="(\w+)"', console.client.get("/console/api").text)[1]


@pytest.fixture
def get(console):
    client, token = console.app.test_client(), shown_token(console)
    return lambda path, method="GET": client.open(
        API + path, method=method, headers={"Authorization": f"Bearer {token}"}
    )


def test_only_its_own_token_opens_the_api_until_it_is_renewed(console, caplog):
    def codes(header, query=""):
        paths = ("", "/1/status", "/1/labels", "/1/report", "/2/nothing")
        return {console.client.get(API + path + query, headers={"Authorization": header}).status_code for path in paths}

    caplog.set_level(logging.DEBUG)
    assert codes("Bearer ") == codes("Bearer None") == {401}
    token = shown_token(console)
    others = console.context.secret, console.context.store.secret("console"), token[:-1], "é"
    assert {code for other in others for code in codes(f"Bearer {other}")} == {401}
    assert codes("", f"?token={token}&access_token={token}") == {401}
    assert 401 not in codes(f"Bearer {token}")
    assert console.log_in(console.app.test_client(), token).status_code == 401
    console.client.post("/console/api", data={"csrf_token": hidden(console.client.get("/console/").text, "csrf_token")})
    assert codes(f"Bearer {token}") == {401} and 401 not in codes(f"Bearer {shown_token(console)}")
    assert token not in caplog.text


def test_pages_of_labels_add_up_to_the_filtered_export(console, get):
    rows, page = [], {"next": None}
    while not rows or page["next"] is not None:
        page = get("/1/labels?status=settled&limit=7" + (f"&after={page['next']}" if rows else "")).json
        rows += page["labels"]
    console.post("/export", format="csv", filtered="", status="settled")
    console.work()
    table = pd.read_csv(io.StringIO(console.get("/export/file")))
    assert [row["task"] for row in rows] == table["task"].tolist() == [n for n in range(40) if n % 4]
    assert [(row["label"], row["data"]["text"]) for row in rows] == list(
        zip(table["label"], table["text"], strict=True)
    )
    assert [row["label"] for row in get("/1/labels?status=open,disputed").json["labels"]] == [None] * 10
    assert get("/1/labels?after=39").json == {"labels": [], "next": None}
    assert get("/1/status").json["settled"] == get("").json["projects"][0]["settled"] == 30
    assert "Tick at least one" in console.post("/export", format="csv", filtered="").text


def test_the_api_says_what_is_wrong_and_changes_nothing(get):
    for path, code, cause in [
        ("/1/labels?status=done", 400, "no status 'done'"),
        ("/1/labels?limit=100000", 400, "limit"),
        ("/1/labels?after=x", 400, "after"),
        ("/1/report?format=pdf", 400, "format"),
        ("/2/status", 404, "not connected"),
        ("/1/other", 404, "no such route"),
    ]:
        assert (get(path).status_code, cause in get(path).json["error"]) == (code, True), path
    assert {get("/1/labels", method).status_code for method in ("POST", "DELETE")} == {405}


def test_the_api_never_serves_a_report_from_before_a_decision(console, get):
    for decided in range(2):
        waiting = get("/1/report")
        assert (waiting.status_code, waiting.headers["Retry-After"]) == (503, "2")
        console.work()
        assert get("/1/report").json["groups"]["expert"]["labels"] == decided
        assert "Label quality report" in get("/1/report?format=html").text
        console.stored.reviews.decide(1 + decided, BORN, {"label": "cat"}, {})
        console.work()


def test_an_uploaded_sample_gives_the_report_its_accuracy(console):
    def upload(text, **form):
        return words(console.post("/gold", file=(io.BytesIO(text.encode()), "../проверка.csv"), **form).text)

    assert "Row 2: 'label' has no label '<b>'" in upload("task,label\n1,<b>\n")
    assert "Choose a file" in console.post("/gold").text
    rows = "".join(f"note {n},{PETS[n % 3]}\n" for n in range(1, 40, 2))
    assert "audit has taken 20 tasks" in upload(f"text,label\n{rows}", key="text", random="yes")
    assert console.client.get(f"{PROJECT}/report.html").status_code == 404
    console.post("/report")
    console.work()
    assert "Get a label for the 10 tasks without one" in words(console.get("/export"))
    page = words(console.get("/report.html"))
    assert "An expert labelled 20 tasks drawn at random" in page and "20 of its tasks came in a file" in page
    download = console.client.get(f"{PROJECT}/report.json?download=1")
    assert download.json["accuracy"]["estimate"] == 1 and "attachment" in download.headers["Content-Disposition"]
