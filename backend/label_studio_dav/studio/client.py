"""Calls to Label Studio. The SDK signs them; replies stay plain JSON, which is several times faster to read."""

import json
import math
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import httpx

from label_studio_dav.errors import DavError
from label_studio_dav.settings import Environment
from label_studio_dav.studio.pace import Pace, Use
from label_studio_dav.studio.server_settings import HEADER
from label_studio_dav.studio.tasks import FIELDS, Task, parse_task

TIMEOUT = 30.0
BULK_TIMEOUT = 1800.0
HOSTED = (".humansignal.com", ".heartex.com")
CALLS_A_SECOND = 10
"""The limit of the hosted editions. We keep to it there, and wherever a call has been refused as one too many."""
TOKEN_ADVICE = (
    "Set LABEL_STUDIO_API_KEY to a personal access token from Account & Settings in Label Studio, then restart "
    "`serve` and any workers. Legacy tokens work only where the organisation has enabled them."
)


class StudioError(DavError):
    """Label Studio refused a call, or gave no answer, in which case `status` is None."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Totals:
    """How much Label Studio holds in a range of tasks."""

    tasks: int
    predictions: int


class Studio:
    """One Label Studio. No call that it may have carried out is retried, since that could store a prediction twice.

    Attributes:
        pace: Background work takes its turns from this.
        has_our_settings: Whether its latest reply showed that it runs with `server_settings`.
    """

    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        self._token = token.strip()
        self._now = datetime.now(UTC)
        self.pace = Pace(self._use)
        self.has_our_settings = False
        self._limited = self.url.lower().endswith(HOSTED)
        self._limit_lock = threading.Lock()
        self._next_call = 0.0

    @classmethod
    def from_environment(cls, environment: Environment) -> Studio:
        """The Label Studio that `LABEL_STUDIO_URL` and `LABEL_STUDIO_API_KEY` name."""
        if environment.studio_token is None:
            raise DavError(f"There is no Label Studio token. {TOKEN_ADVICE}")
        return cls(environment.studio_url, environment.studio_token.get_secret_value())

    @cached_property
    def _http(self) -> httpx.Client:
        # On a connection that is used again, Label Studio's built-in server holds each reply back for 40 ms.
        limits = httpx.Limits(max_keepalive_connections=0 if self.url.startswith("http:") else 20)
        return httpx.Client(timeout=httpx.Timeout(TIMEOUT, connect=5), limits=limits, follow_redirects=False)

    @cached_property
    def _sdk(self) -> Any:
        from label_studio_sdk import LabelStudio

        return LabelStudio(base_url=self.url, api_key=self._token, httpx_client=self._http, max_retries=0)

    def auth_headers(self, refresh: bool = False) -> dict[str, str]:
        """The header for a request to this Label Studio. A personal token is exchanged and renewed as needed."""
        from label_studio_sdk.core.api_error import ApiError

        if not (self._token.isascii() and self._token.isprintable()):
            raise StudioError(f"The token holds characters that no Label Studio token has. {TOKEN_ADVICE}", 401)
        try:
            return dict(self._sdk.get_auth_headers(refresh=refresh))
        except ApiError as error:
            raise _refusal("the token exchange", error.status_code or 401) from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise self._silence(error) from None

    def call(self, method: str, path: str, body: Any = None, *, timeout: float = TIMEOUT, **params: str | int) -> Any:
        """The JSON reply of one API call, such as `call("GET", "projects/1")`."""
        reply = self._send(method, path, body, params, timeout)
        if reply.status_code == 429:
            self._limited = True
            wait = reply.headers.get("retry-after", "")
            time.sleep(min(int(wait), 10) if wait.isdecimal() else 1)
        if reply.status_code in (401, 429):
            reply = self._send(method, path, body, params, timeout, refresh=reply.status_code == 401)
        try:
            content = reply.json() if reply.content else None
        except ValueError:
            status = reply.status_code
            advice = "" if status >= 429 else " Check that LABEL_STUDIO_URL is Label Studio's own, final address."
            raise StudioError(f"{self.url} answered {method} /api/{path} with {status} and no JSON.{advice}") from None
        if not reply.is_success:
            raise _refusal(f"{method} /api/{path}", reply.status_code)
        self._now = parsedate_to_datetime(reply.headers["date"]) if "date" in reply.headers else datetime.now(UTC)
        self.has_our_settings = HEADER in reply.headers
        return content

    @property
    def clock(self) -> datetime:
        """Label Studio's own time at its latest reply, to the second."""
        return self._now

    def project(self, project: int) -> dict[str, Any]:
        """A project's settings."""
        fields = (
            "id,title,created_at,label_config,expert_instruction,model_version,show_collab_predictions,"
            "maximum_annotations,overlap_cohort_percentage,skip_queue,sampling,show_overlap_first"
        )
        try:
            return dict(self.call("GET", f"projects/{project}/", include=fields))
        except StudioError as error:
            if error.status == 404:
                raise StudioError(f"Label Studio has no project {project} that this token can see.", 404) from None
            raise

    def projects(self, fields: str = "id,title") -> list[dict[str, Any]]:
        """Some fields of every project."""
        found: list[dict[str, Any]] = []
        for page in range(1, 1000):
            reply = self.call("GET", "projects/", include=fields, page=page, page_size=100)
            found += reply["results"]
            if not reply["next"]:
                break
        return found

    def backends(self, project: int) -> list[dict[str, Any]]:
        """A project's ML backends, oldest first. Label Studio calls each one's `/health` and `/setup` to answer."""
        return sorted(self.call("GET", "ml/", project=project), key=lambda backend: backend["id"])

    def webhooks(self, project: int) -> list[dict[str, Any]]:
        """A project's webhooks."""
        return list(self.call("GET", "webhooks/", project=project))

    def users(self) -> dict[str, str]:
        """Each member's name or address, by user id. Empty if the token's role may not list them."""
        return {
            str(user["id"]): f"{user['first_name']} {user['last_name']}".strip() or user["email"]
            for user in self._members()
        }

    def tasks(
        self, project: int, limit: int, *, after: int = 0, upto: int | None = None, since: datetime | None = None
    ) -> tuple[list[Task], int]:
        """The first tasks with `after` < id ≤ `upto` that changed `since`, in order of id, and how many more follow.

        Paging by id, unlike paging by number, skips nothing when tasks are deleted meanwhile.
        """
        reply = self._list(project, limit, FIELDS, _query(after, upto, since))
        found = [parse_task(task) for task in reply["tasks"]]
        return found, max(reply["total"] - len(found), 0) if found else 0

    def tasks_by_id(self, project: int, ids: list[int]) -> list[Task]:
        """Those of a few tasks that still exist. The ids must fit in a URL: a hundred do."""
        query = {"selectedItems": {"all": False, "included": ids}}
        return [parse_task(task) for task in self._list(project, len(ids), FIELDS, query)["tasks"]]

    def totals(self, project: int, *, after: int = 0, upto: int | None = None) -> Totals:
        """Counts over the tasks with `after` < id ≤ `upto`."""
        reply = self._list(project, 1, "id", _query(after, upto, None))
        return Totals(reply["total"], reply["total_predictions"])

    def upload_names(self, project: int, ids: list[int]) -> set[str]:
        """The names of the uploaded files that up to a hundred tasks came from."""
        listed = self._list(project, len(ids), "id,file_upload", {"selectedItems": {"all": False, "included": ids}})
        return {task["file_upload"] for task in listed["tasks"] if task.get("file_upload")}

    def is_on_sqlite(self) -> bool:
        """Whether its database is SQLite. That shows only once some project has a task.

        No route names the database. But on SQLite a filter's regular expression is Python's, in which this one matches
        the edge of any id, and to PostgreSQL it is a backspace.
        """
        filled = [project for project in self.projects("id,task_number") if project["task_number"]]
        if not filled:
            return False
        edge = {"filter": "filter:tasks:id", "operator": "regex", "type": "String", "value": r"\b"}
        smallest = min(filled, key=lambda project: project["task_number"])
        return bool(self._list(smallest["id"], 1, "id", {"filters": {"conjunction": "and", "items": [edge]}})["total"])

    def delete_predictions(self, project: int, ids: list[int], each: int) -> int:
        """Delete all predictions of those of these tasks that still have `each` of them, and return how many went."""
        same = {"filter": "filter:tasks:total_predictions", "operator": "equal", "type": "Number", "value": each}
        body = {"selectedItems": {"all": False, "included": ids}, "filters": {"conjunction": "and", "items": [same]}}
        if not ids:  # Label Studio would take an empty selection for every task
            return 0
        reply = self.call("POST", "dm/actions/", body, id="delete_tasks_predictions", project=project)
        return int(reply["processed_items"])

    def _send(
        self, method: str, path: str, body: Any, params: dict[str, Any], timeout: float, refresh: bool = False
    ) -> httpx.Response:
        headers = self.auth_headers(refresh)
        if self._limited:
            with self._limit_lock:
                time.sleep(max(self._next_call - time.monotonic(), 0))
                self._next_call = time.monotonic() + 1 / CALLS_A_SECOND
        limits = httpx.Timeout(timeout, connect=5)
        try:
            url = f"{self.url}/api/{path}"
            return self._http.request(method, url, params=params or None, json=body, headers=headers, timeout=limits)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._silence(error) from None

    def _members(self) -> list[dict[str, Any]]:
        try:
            return list(self.call("GET", "users/"))
        except StudioError as error:
            if error.status not in (403, 404):
                raise
            return []

    @cached_property
    def _own_id(self) -> int:
        return int(self.call("GET", "current-user/whoami")["id"])

    def _use(self) -> Use:
        """Our own writes count as activity of the token's owner, so only the counts show what that person does."""
        counts = self.projects("id,task_number,total_annotations_number,skipped_annotations_number")
        others = [user for user in self._members() if user["id"] != self._own_id]
        # An account's `last_activity` starts as the time at which it was made.
        seen = [
            user["last_activity"] for user in others if user["last_activity"][:19] > user.get("date_joined", "")[:19]
        ]
        return Use(
            counts, min(((self._now - datetime.fromisoformat(at)).total_seconds() for at in seen), default=math.inf)
        )

    def _list(self, project: int, limit: int, fields: str, query: dict[str, Any]) -> Any:
        return self.call(
            "GET",
            "tasks/",
            timeout=4 * TIMEOUT,
            project=project,
            page_size=limit,
            fields="all",
            include=fields,
            resolve_uri="false",
            query=json.dumps(query, separators=(",", ":")),
        )

    def _silence(self, error: Exception) -> StudioError:
        if isinstance(error, httpx.ReadTimeout):
            return StudioError(f"Label Studio at {self.url} took too long to answer.")
        return StudioError(
            f"Label Studio does not answer at {self.url} ({type(error).__name__}). Check that it runs and that "
            "LABEL_STUDIO_URL is its address as seen from here: in a container, localhost is the container itself."
        )


def load_sdk() -> None:
    """Import the SDK now, so that the first call does not wait seconds for it."""
    import label_studio_sdk.client  # noqa: F401


def _query(after: int, upto: int | None, since: datetime | None) -> dict[str, Any]:
    moment = since and since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    conditions = [
        ("id", "greater", "Number", after),
        ("id", "less_or_equal", "Number", upto),
        ("updated_at", "greater", "Datetime", moment),
    ]
    items = [
        {"filter": f"filter:tasks:{field}", "operator": operator, "type": kind, "value": value}
        for field, operator, kind, value in conditions
        if value
    ]
    return {"filters": {"conjunction": "and", "items": items}, "ordering": ["tasks:id"]}


def _refusal(what: str, status: int) -> StudioError:
    """The reply itself is left out: it can quote task content or the backend's secret, and this gets logged."""
    if status == 401:
        return StudioError(f"Label Studio refused the token. {TOKEN_ADVICE}", status)
    return StudioError(f"Label Studio answered {what} with {status}.", status)
