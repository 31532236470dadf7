"""Inviting reviewers, signing them in, and revoking their access. The store holds no password or code, only hashes."""

import hashlib
import secrets
import time
import unicodedata
from functools import cache

from werkzeug.security import check_password_hash, generate_password_hash

from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.state import State
from label_studio_dav.store import Store
from label_studio_dav.store.reviewers import Reviewer

INVITATION_DAYS = 7
MIN_PASSWORD = 12
MAX_PASSWORD = 200
MAX_NAME = 60
LEAD = "The lead"
FILE = "An expert's file"
"""Who a decision is by that has no name, and one that was loaded."""


def may_review(reviewer: Reviewer, project: int, state: State) -> bool:
    """Whether the reviewer was invited to this project, and not to an earlier one with its id."""
    return _place(project, state) in reviewer.projects


def project_reviewers(store: Store, project: int, state: State) -> list[Reviewer]:
    """Those who have access to a project, or an invitation to it."""
    return [reviewer for reviewer in store.reviewers.all() if may_review(reviewer, project, state)]


def invite(store: Store, project: int, state: State, name: str) -> tuple[Reviewer, str | None]:
    """Let somebody review a project. Returns the code of their invitation, unless they have an account already."""
    name = " ".join(name.split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()) or login_of(name) in map(login_of, (LEAD, FILE)):
        raise InputError(f"Give the reviewer a name of their own, of at most {MAX_NAME} characters.")
    if (known := store.reviewers.find(login=login_of(name))) is None:
        return _with_invitation(store, name, [_place(project, state)])
    if may_review(known, project, state):
        raise InputError(f"{known.name} is a reviewer already. If they cannot sign in, give them a new invitation.")
    store.reviewers.set_projects(known.id, [*known.projects, _place(project, state)])
    return known, None


def invite_again(store: Store, project: int, state: State, id: str) -> tuple[Reviewer, str]:
    """A new invitation, which ends the reviewer's earlier one, their password and their sessions."""
    known = _known(store, project, state, id)
    return _with_invitation(store, known.name, known.projects)


def revoke(store: Store, project: int, state: State, id: str) -> Reviewer:
    """End a reviewer's access to a project, from their next request on. Their decisions stay."""
    known = _known(store, project, state, id)
    store.reviewers.set_projects(id, [place for place in known.projects if place != _place(project, state)])
    return known


def accept(store: Store, code: str, password: str) -> Reviewer:
    """Take up an invitation, which then works no more, by choosing a password."""
    invitation = _digest(code.strip())
    reviewer = store.reviewers.find(invitation=invitation)
    if reviewer and reviewer.is_invited:
        if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
            raise InputError(f"Choose a password of {MIN_PASSWORD} to {MAX_PASSWORD} characters.")
        if store.reviewers.accept(invitation, generate_password_hash(password)):
            return reviewer
    raise InputError("This invitation has been used, has expired or was withdrawn. Ask the lead for a new one.")


def sign_in(store: Store, name: str, password: str) -> Reviewer | None:
    """The reviewer with this name and password. An unknown name takes as long as a wrong password."""
    reviewer = store.reviewers.find(login=login_of(name)) if name.isprintable() else None
    stored = reviewer.password if reviewer else None
    return reviewer if check_password_hash(stored or _nobodys_hash(), password) and stored else None


def _with_invitation(store: Store, name: str, projects: list[list[int | str]]) -> tuple[Reviewer, str]:
    code = secrets.token_hex(16)
    until = time.time() + INVITATION_DAYS * 86_400
    reviewer = Reviewer(secrets.token_hex(16), login_of(name), name, projects, None, _digest(code), until)
    store.reviewers.replace(reviewer)
    return reviewer, code


def _known(store: Store, project: int, state: State, id: str) -> Reviewer:
    if known := next((each for each in project_reviewers(store, project, state) if each.id == id), None):
        return known
    raise InputError("The project has no such reviewer any more.")


def _place(project: int, state: State) -> list[int | str]:
    return [project, state.project.created_at]


def login_of(name: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def _digest(code: str) -> str:
    """A code is random, so it needs neither salt nor a slow hash."""
    return hashlib.sha256(code.encode()).hexdigest()


@cache
def _nobodys_hash() -> str:
    return generate_password_hash(secrets.token_hex(16))
