"""The LLM's replies, kept for good by a digest of what was asked, and the tokens that they took."""

import time
from collections.abc import Sequence
from typing import Any, TypedDict

from sqlalchemy import Connection, delete, select, update

from label_studio_dav.store.connection import Database, batches, upsert
from label_studio_dav.store.tables import llm_replies, llm_tokens


class Reply(TypedDict):
    """What came of asking about one task.

    Attributes:
        answers: By control, the answer and the LLM's own confidence in it, if it has one.
        fault: Why an answer is missing.
        retry_at: When to ask again, after a fault that may pass and so many `attempts`.
    """

    answers: dict[str, Any]
    fault: str | None
    tokens: int
    attempts: int
    retry_at: float | None


class LlmStore:
    """Shared by all projects, workers and commands. Tokens are counted by month (UTC), and by any other account."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def replies(self, keys: Sequence[str]) -> dict[str, Reply]:
        """The replies that exist among `keys`."""
        with self._database.reading() as connection:
            return {
                row.key: row.body
                for part in batches(keys)
                for row in connection.execute(select(llm_replies).where(llm_replies.c.key.in_(part)))
            }

    def forget(self, keys: Sequence[str]) -> None:
        """Drop replies, so that their tasks are asked again."""
        for part in batches(keys):
            with self._database.writing() as connection:
                connection.execute(delete(llm_replies).where(llm_replies.c.key.in_(part)))

    def spent(self, account: str | None = None) -> int:
        """An account's tokens; by default this month's."""
        query = select(llm_tokens.c.tokens).where(llm_tokens.c.account == (account or _month()))
        with self._database.reading() as connection:
            return connection.scalar(query) or 0

    def reserve(self, tokens: int, cap: int) -> str | None:
        """Count tokens before they are used, and return the month; or None if they would take it past the cap."""
        month = _month()
        with self._database.writing() as connection:
            return month if _add(connection, month, tokens, llm_tokens.c.tokens + tokens <= cap) else None

    def settle(self, key: str, reply: Reply, *, reserved: int, month: str, account: str | None) -> None:
        """Keep a reply, and count its tokens in place of those that were reserved."""
        with self._database.writing() as connection:
            _add(connection, month, reply["tokens"] - reserved)
            if account:
                _add(connection, account, reply["tokens"])
            upsert(connection, llm_replies, [{"key": key, "body": reply}])


def _month() -> str:
    return time.strftime("%Y-%m", time.gmtime(time.time()))


def _add(connection: Connection, account: str, tokens: int, *conditions: Any) -> bool:
    upsert(connection, llm_tokens, [{"account": account, "tokens": 0}], replace=False)
    row = update(llm_tokens).where(llm_tokens.c.account == account, *conditions)
    return connection.execute(row.values(tokens=llm_tokens.c.tokens + tokens)).rowcount == 1
