"""Who may use the console: a signed cookie that names a role, a token on every form, and strict headers.

The lead has one generated password. It is not the backend URL's secret, which every annotator can read in Label Studio.
A reviewer has a name and a password of their own. A route is the lead's alone unless it is listed here.
"""

import hmac
import threading
import time
import uuid
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Blueprint, Flask, Response, abort, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf, validate_csrf
from wtforms import ValidationError

from label_studio_dav.admin import reviewers
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import Store
from label_studio_dav.store.reviewers import Reviewer

OPEN = frozenset({"console.login", "console.join", "console.static"})
FOR_REVIEWERS = frozenset(
    {
        "console.logout",
        "console.projects.index",
        "console.review.disputes",
        "console.review.doubts",
        "console.review.audit",
        "console.review.find",
        "console.review.task",
        "console.review.decide",
        "console.review.undo",
        "console.media.file",
    }
)
"""Of these, the ones about a project are for that project's reviewers."""

ATTEMPTS = 5
"""Wrong passwords for one name from one address in `WINDOW_SECONDS`, after which it has to wait."""
ADDRESS_ATTEMPTS = 30
"""For all names and invitations together, right or wrong, since each costs a slow hash."""
WINDOW_SECONDS = 60
SESSION = timedelta(hours=12)
MAX_FORM_BYTES = 16 * 2**20
_MAX_LOGIN_BYTES = 2**14
_LEAD = "lead"

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def console_password(store: Store, *, renew: bool = False) -> str:
    """The password, made on first use. To `renew` it signs everybody out of servers that start afterwards."""
    if renew:
        store.secret("session", renew=True)
    return store.secret("console", renew=renew)


class Throttle:
    """Recent attempts, by where they come from."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._attempts: dict[str, list[float]] = {}
        self._lock = threading.Lock()

    def admits(self, source: str) -> bool:
        """Count an attempt, unless its source has had too many."""
        now = time.monotonic()
        with self._lock:
            self._attempts = {key: times for key, times in self._attempts.items() if now - times[-1] < WINDOW_SECONDS}
            recent = [moment for moment in self._attempts.get(source, ()) if now - moment < WINDOW_SECONDS]
            if len(recent) < self._limit:
                self._attempts[source] = [*recent, now]
            return len(recent) < self._limit

    def clear(self, source: str) -> None:
        """Forget a source's attempts."""
        with self._lock:
            self._attempts.pop(source, None)


def guard(app: Flask, console: Blueprint, store: Store, path: str) -> None:
    """Put every route of the console behind the login, but for the `OPEN` ones.

    Views find the reviewer who is signed in as `g.reviewer`, which is None for the lead.
    """
    app.config.update(
        SECRET_KEY=store.secret("session"),
        SESSION_COOKIE_NAME="dav_console",  # cookies ignore ports, and Label Studio may be on this host
        SESSION_COOKIE_PATH=path,
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=SESSION,
        WTF_CSRF_TIME_LIMIT=None,
    )
    console.add_app_template_global(generate_csrf, "csrf_token")

    @console.before_request
    def check() -> ResponseReturnValue | None:
        is_open = request.endpoint in OPEN
        signed_in = g.signed_in = not is_open and _is_signed_in(store)
        if not (signed_in or is_open):
            wanted = request.full_path.rstrip("?") if request.method == "GET" else None
            return redirect(url_for("console.login", next=wanted), 303)
        if signed_in and g.reviewer and not _is_allowed(store, g.reviewer):
            abort(403, "That page is for the lead. Reviewers can use only Review and Audit, in their own projects.")
        if request.method == "POST":
            request.max_content_length = MAX_FORM_BYTES if signed_in else _MAX_LOGIN_BYTES
            request.max_form_memory_size = request.max_content_length
            try:
                validate_csrf(request.form.get("csrf_token"))
            except ValidationError:
                abort(400, "The form has expired, so nothing was changed. Go back, reload the page and try again.")
        return None

    @console.after_request
    def protect(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    _add_doors(console, store, path)


def _add_doors(console: Blueprint, store: Store, path: str) -> None:
    """The routes that begin and end a session."""
    password = console_password(store).encode()
    by_address = Throttle(ADDRESS_ATTEMPTS)
    by_name = Throttle(ATTEMPTS)

    @console.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method != "POST":
            return _door("login")
        address = request.remote_addr or ""
        given = request.form.get("password", "")
        name = reviewers.login_of(request.form.get("name", ""))
        if not (by_address.admits(address) and by_name.admits(f"{address} {name}")):
            return _too_many("login")
        if not name and hmac.compare_digest(given.strip().encode(), password):
            _begin(_LEAD)
        elif name and (reviewer := reviewers.sign_in(store, name, given)):
            _begin(reviewer.id)
        else:
            problem = "No reviewer has that name and password." if name else "That is not the console's password."
            return _door("login", problem), 401
        by_name.clear(f"{address} {name}")
        wanted = request.args.get("next", "")
        ours = wanted.startswith(f"{path}/") and wanted.isprintable() and not urlsplit(wanted).netloc
        return redirect(request.script_root + wanted if ours else url_for("console.projects.index"), 303)

    @console.route("/join", methods=["GET", "POST"])
    def join() -> ResponseReturnValue:
        if request.method != "POST":
            return _door("join")
        if not by_address.admits(request.remote_addr or ""):
            return _too_many("join")
        try:
            reviewer = reviewers.accept(store, request.form.get("code", ""), request.form.get("password", ""))
        except InputError as error:
            return _door("join", str(error)), 400
        _begin(reviewer.id)
        flash(f"Next time, sign in with the name {reviewer.name} and this password.", "done")
        return redirect(url_for("console.projects.index"), 303)

    @console.post("/logout")
    def logout() -> ResponseReturnValue:
        store.sign_out(session["id"], session["until"])  # or a copy of the cookie would still work
        session.clear()
        return redirect(url_for("console.login"), 303)


def _door(name: str, problem: str | None = None) -> str:
    return render_template(f"console/{name}.html", problem=problem, shortest=reviewers.MIN_PASSWORD)


def _too_many(door: str) -> ResponseReturnValue:
    return _door(door, "Too many attempts. Wait a minute, then try again."), 429, {"Retry-After": str(WINDOW_SECONDS)}


def _begin(who: str) -> None:
    session.clear()
    session.update(id=uuid.uuid4().hex, who=who, until=time.time() + SESSION.total_seconds())


def _is_signed_in(store: Store) -> bool:
    """A reviewer is looked up on every request, so that revoking their access takes effect at once."""
    if "who" not in session or session["until"] <= time.time() or store.is_signed_out(session["id"]):
        return False
    g.reviewer = None if session["who"] == _LEAD else store.reviewers.find(id=session["who"])
    return session["who"] == _LEAD or g.reviewer is not None


def _is_allowed(store: Store, reviewer: Reviewer) -> bool:
    project = g.get("number", (request.view_args or {}).get("project"))
    if request.endpoint not in FOR_REVIEWERS:
        return False
    return project is None or reviewers.may_review(reviewer, project, State.load(store.project(project)))
