"""Put the simulated team's work into a Label Studio, and score what the backend makes of it."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from label_studio_dav.admin import connection
from label_studio_dav.aggregation import aggregate
from label_studio_dav.demo.digits import ACCURACIES, CONFIG, Digit, simulate
from label_studio_dav.errors import DavError
from label_studio_dav.local.service import LocalService
from label_studio_dav.pipeline.state import State
from label_studio_dav.reports.status import project_health
from label_studio_dav.studio.client import BULK_TIMEOUT, Studio
from label_studio_dav.studio.results import CONSENSUS

_SETTINGS = {"blind_share": 0, "prefill_confidence": 0.5}  # more prefills than by default, as they are on show
_IMPORT_ROWS = 200
_MOST_FAILURES = 6

ReportProgress = Callable[[str], None]


@dataclass(frozen=True)
class Scores:
    """How the demo's project came out.

    Attributes:
        voted: A row for each task with votes: how many `votes`, and whether `majority` and `ours` are right.
        prefills: For each unlabelled task that has a prefill, whether it is right.
    """

    project: int
    voted: pd.DataFrame
    unlabelled: int
    prefills: list[bool]


def run_team(service: LocalService, tasks: int, seed: int, report_progress: ReportProgress) -> Scores:
    """Fill a new project, connect it, and wait for its consensus. The true labels never leave this process."""
    report_progress("Drawing the digits")
    project, digits = _fill(service.context.studio, simulate(tasks, np.random.default_rng(seed)), report_progress)
    report_progress("Connecting the project")
    connection.connect(service.context, project, service.url, _SETTINGS)
    _wait(service, project, report_progress)
    return _score(service, project, digits)


def _fill(studio: Studio, digits: list[Digit], report_progress: ReportProgress) -> tuple[int, dict[int, Digit]]:
    about = "Handwritten digits from scikit-learn. The annotations are simulated."
    body = {"title": "Digits, by simulated annotators", "description": about, "label_config": CONFIG}
    project = studio.call("POST", "projects/", body)["id"]
    users = []
    for number, accuracy in enumerate(ACCURACIES, 1):
        login = f"simulated-{number}-{secrets.token_hex(3)}"
        name = {"first_name": f"Simulated {number}", "last_name": f"({accuracy:.0%} right)"}
        users.append(studio.call("POST", "users/", {"email": f"{login}@example.com", "username": login, **name})["id"])
    control = {"from_name": "digit", "to_name": "image", "type": "choices"}
    ids = []
    for start in range(0, len(digits), _IMPORT_ROWS):
        report_progress(f"Importing tasks: {start:,} of {len(digits):,}")
        rows = [
            {
                "data": {"image": digit.image},
                "annotations": [
                    {
                        "completed_by": users[n],
                        "ground_truth": False,
                        "result": [{**control, "value": {"choices": [v]}}],
                    }
                    for n, v in digit.votes.items()
                ],
            }
            for digit in digits[start : start + _IMPORT_ROWS]
        ]
        path = f"projects/{project}/import"
        ids += studio.call("POST", path, rows, timeout=BULK_TIMEOUT, return_task_ids="true")["task_ids"]
    return project, dict(zip(ids, digits, strict=True))


def _wait(service: LocalService, project: int, report_progress: ReportProgress) -> None:
    stored = service.context.store.project(project)
    while (health := project_health(stored, State.load(stored)))["activity"] != "current":
        if service.server.poll() is not None or stored.job().failures >= _MOST_FAILURES:
            raise DavError(
                f"The backend failed. The end of its log:\n{service.log.read_text(errors='replace')[-2000:]}"
            )
        report_progress(health["progress"] or "Working out the consensus")
        time.sleep(0.2)


def _score(service: LocalService, project: int, digits: dict[int, Digit]) -> Scores:
    ours = {
        prediction["task"]: prediction["result"][0]["value"]["choices"][0]
        for prediction in service.context.studio.call("GET", "predictions/", project=project)
        if prediction["model_version"].startswith(CONSENSUS)
    }
    votes = [(task, annotator, label) for task, digit in digits.items() for annotator, label in digit.votes.items()]
    majority = aggregate(pd.DataFrame(votes, columns=["task", "annotator", "label"]), method="majority").labels["label"]
    voted = pd.DataFrame(
        {"votes": len(digit.votes), "majority": majority[task] == digit.truth, "ours": ours.get(task) == digit.truth}
        for task, digit in digits.items()
        if digit.votes
    )
    unlabelled = [task for task, digit in digits.items() if not digit.votes]
    prefills = [
        outcome["prefill"]["result"][0]["value"]["choices"] == [digits[task].truth]
        for task, outcome in service.context.store.project(project).outcomes.prefills(unlabelled).items()
        if outcome["prefill"]
    ]
    return Scores(project, voted, len(unlabelled), prefills)
