"""Who may use the console: one generated password, a signed cookie, a token on every form, and strict headers.

The password is not the backend URL's secret, which every annotator can read in Label Studio.
"""

import hmac
import threading
import time
import uuid
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Blueprint, Flask, Response, abort, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf, validate_csrf
from wtforms import ValidationError

from label_studio_dav.store import Store

ATTEMPTS = 5
"""Wrong passwords from one address in `WINDOW_SECONDS`, after which it has to wait."""
WINDOW_SECONDS = 60
SESSION = timedelta(hours=12)
MAX_FORM_BYTES = 16 * 2**20
_MAX_LOGIN_BYTES = 2**14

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
    """Recent attempts by address. One that succeeds clears the count."""

    def __init__(self) -> None:
        self._attempts: dict[str, list[float]] = {}
        self._lock = threading.Lock()

    def admits(self, address: str) -> bool:
        """Count an attempt, unless the address has had too many."""
        now = time.monotonic()
        with self._lock:
            self._attempts = {key: times for key, times in self._attempts.items() if now - times[-1] < WINDOW_SECONDS}
            recent = [moment for moment in self._attempts.get(address, ()) if now - moment < WINDOW_SECONDS]
            if len(recent) < ATTEMPTS:
                self._attempts[address] = [*recent, now]
            return len(recent) < ATTEMPTS

    def clear(self, address: str) -> None:
        """Forget an address's attempts."""
        with self._lock:
            self._attempts.pop(address, None)


def guard(app: Flask, console: Blueprint, store: Store, path: str) -> None:
    """Put every route of the console behind the login, but for the login itself and the static files."""
    password, throttle = console_password(store).encode(), Throttle()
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
        is_open = request.endpoint in ("console.login", "console.static")
        signed_in = not is_open and _is_signed_in(store)
        if not (signed_in or is_open):
            wanted = request.full_path.rstrip("?") if request.method == "GET" else None
            return redirect(url_for("console.login", next=wanted), 303)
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

    @console.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method != "POST":
            return render_template("console/login.html")
        address = request.remote_addr or ""
        if not throttle.admits(address):
            page = render_template("console/login.html", problem="Too many attempts. Wait a minute, then try again.")
            return page, 429, {"Retry-After": str(WINDOW_SECONDS)}
        if not hmac.compare_digest(request.form.get("password", "").strip().encode(), password):
            return render_template("console/login.html", problem="That is not the console's password."), 401
        throttle.clear(address)
        session.clear()
        session["id"] = uuid.uuid4().hex
        session["until"] = time.time() + SESSION.total_seconds()
        wanted = request.args.get("next", "")
        ours = wanted.startswith(f"{path}/") and wanted.isprintable() and not urlsplit(wanted).netloc
        return redirect(request.script_root + wanted if ours else url_for("console.projects.index"), 303)

    @console.post("/logout")
    def logout() -> ResponseReturnValue:
        store.sign_out(session["id"], session["until"])  # or a copy of the cookie would still work
        session.clear()
        return redirect(url_for("console.login"), 303)


def _is_signed_in(store: Store) -> bool:
    return "id" in session and session["until"] > time.time() and not store.is_signed_out(session["id"])
