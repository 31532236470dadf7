"""Put tasks to the LLM: each once, a few at a time, and within the operator's cap."""

import base64
import hashlib
import io
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from label_studio_dav.errors import DavError
from label_studio_dav.features.media import Fetch
from label_studio_dav.models.endpoint import Endpoint
from label_studio_dav.models.faults import FINAL, OF_THE_TASK, Fault
from label_studio_dav.models.questionnaire import Questionnaire, ShownTask
from label_studio_dav.models.reading import read_answers
from label_studio_dav.plurals import count
from label_studio_dav.settings import Environment
from label_studio_dav.store.llm import LlmStore, Reply

MAX_CHARACTERS = 200_000
MAX_IMAGES = 8
IMAGE_SIDE = 1024
FAULTS_IN_A_ROW = 8
"""After this many, the endpoint is taken to be at fault, and no further task is sent."""
FIRST_WAIT = 30.0
LONGEST_WAIT = 6 * 3600.0
"""A task that met a passing fault waits `FIRST_WAIT` seconds, and twice as long after each further one."""

_TOKENS_AN_IMAGE = 1100
_BYTES_A_TOKEN = 3.5
_TOKENS_AN_ANSWER = 20


class Ask(NamedTuple):
    """A task, and the `key` under which its reply is kept."""

    task: Any
    data: Mapping[str, Any]
    shown: ShownTask
    key: str


@dataclass(frozen=True)
class Interview:
    """One model with one prompt and one set of questions. It does no I/O."""

    model: str
    prompt: str
    questionnaire: Questionnaire

    def ask(self, task: Any, data: Mapping[str, Any], files: str = "") -> Ask:
        """What would be sent. `files` tells apart images whose references are the same."""
        shown = self.questionnaire.show(data)
        request = json.dumps([self.fingerprint, shown.text, shown.images, files])
        return Ask(task, data, shown, hashlib.sha256(request.encode()).hexdigest())

    def tokens(self, shown: ShownTask) -> int:
        """About how many tokens a task takes, with its reply. Tokenisers differ, by a factor of two at times."""
        if _unfit(shown):
            return 0
        size = self._fixed_bytes + len(shown.text.encode())
        return (
            round(size / _BYTES_A_TOKEN) + _TOKENS_AN_IMAGE * len(shown.images) + _TOKENS_AN_ANSWER * len(shown.forms)
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the replies could."""
        asked = json.dumps([self.model, self.prompt, self.questionnaire.fingerprint])
        return hashlib.sha256(asked.encode()).hexdigest()

    @cached_property
    def _fixed_bytes(self) -> int:
        return len(self.prompt.encode()) + len(json.dumps(self.questionnaire.show({}).schema))


class LlmVoter:
    """Asks for the replies that the store lacks.

    Attributes:
        capped: Whether the latest `replies` stopped at the spending cap.
        broken_by: The fault at which it gave up on the endpoint, if it did.
    """

    def __init__(
        self, interview: Interview, environment: Environment, store: LlmStore, fetch: Fetch, account: str | None = None
    ) -> None:
        self._interview = interview
        self._environment = environment
        self._store = store
        self._fetch = fetch
        self._account = account
        self.capped = False
        self.broken_by: Fault | None = None
        self._in_a_row = 0

    def replies(self, asks: Iterable[tuple[Ask, Reply | None]]) -> Iterator[tuple[Ask, Reply]]:
        """Send each task, given with its earlier failed reply if it has one, and yield the replies as they are stored.

        `asks` is read only as fast as tasks are sent. Tasks with the same content are sent once.
        """
        self.capped = False
        self.broken_by = None
        self._in_a_row = 0
        most = self._environment.llm_concurrency
        sent: dict[str, Future[Reply]] = {}
        flying: dict[Future[Reply], list[Ask]] = {}
        with closing(Endpoint(self._environment)) as endpoint, ThreadPoolExecutor(most) as pool:
            for ask, earlier in asks:
                if twin := sent.get(ask.key):
                    if twin in flying:
                        flying[twin].append(ask)
                    else:
                        yield ask, twin.result()
                    continue
                while len(flying) >= most:
                    yield from self._landed(flying)
                month = None
                while not self.broken_by and not (month := self._reserve(ask)) and flying:
                    yield from self._landed(flying)  # what these did not use has come back
                if not month:
                    self.capped = not self.broken_by
                    break
                sent[ask.key] = pool.submit(self._reply, endpoint, ask, earlier, month)
                flying[sent[ask.key]] = [ask]
            while flying:
                yield from self._landed(flying)

    def _landed(self, flying: dict[Future[Reply], list[Ask]]) -> Iterator[tuple[Ask, Reply]]:
        """Wait for a reply, and take out those that have come."""
        for future in wait(flying, return_when=FIRST_COMPLETED).done:
            reply = future.result()
            if reply["answers"]:
                self._in_a_row = 0
            elif reply["fault"] and reply["fault"] not in OF_THE_TASK:
                self._in_a_row += 1
                self.broken_by = Fault(reply["fault"]) if self._in_a_row >= FAULTS_IN_A_ROW else self.broken_by
            yield from ((ask, reply) for ask in flying.pop(future))

    def _reserve(self, ask: Ask) -> str | None:
        return self._store.reserve(self._most_tokens(ask), self._environment.llm_token_cap)

    def _most_tokens(self, ask: Ask) -> int:
        likely = self._interview.tokens(ask.shown)
        return likely and 2 * likely + self._environment.llm_reply_tokens

    def _reply(self, endpoint: Endpoint, ask: Ask, earlier: Reply | None, month: str) -> Reply:
        reply = Reply(answers={}, fault=_unfit(ask.shown), tokens=0, attempts=1, retry_at=None)
        try:
            content = None if reply["fault"] else self._content(ask)
        except DavError, OSError:
            content = None
            reply["fault"] = Fault.UNREADABLE
        if content:
            system = {"role": "system", "content": self._interview.prompt}
            completion = endpoint.complete([system, {"role": "user", "content": content}], ask.shown.schema)
            questions = self._interview.questionnaire.questions
            reply["answers"] = read_answers(completion, questions, ask.shown.forms, ask.data)
            reply["fault"] = completion.fault or (Fault.MALFORMED if len(reply["answers"]) < len(questions) else None)
            reply["tokens"] = self._interview.tokens(ask.shown) if completion.used is None else completion.used
        if reply["fault"] and reply["fault"] not in FINAL:
            before = earlier["attempts"] if earlier else 0
            reply["attempts"] += before
            reply["retry_at"] = time.time() + min(FIRST_WAIT * 2 ** min(before, 20), LONGEST_WAIT)
        self._store.settle(ask.key, reply, reserved=self._most_tokens(ask), month=month, account=self._account)
        return reply

    def _content(self, ask: Ask) -> str | list[dict[str, Any]]:
        """The user message. Images go inline, so that the endpoint gets no address of ours, nor a file's metadata."""
        shown = ask.shown
        if not shown.images:
            return shown.text
        parts = [{"type": "image_url", "image_url": {"url": _inline(self._fetch(ask.task, r))}} for r in shown.images]
        return [*parts, {"type": "text", "text": shown.text or "The task is the image."}]


def cost(tokens: int, environment: Environment) -> str:
    """Tokens in words, with their price if the operator has given one."""
    price = environment.llm_price
    return count(tokens, "token") + ("" if price is None else f" ({tokens * price / 1e6:,.2f} in money)")


def cap_note(environment: Environment) -> str:
    """What to say when the cap is reached."""
    return (
        f"The LLM has stopped at this month's cap of {count(environment.llm_token_cap, 'token')}. "
        "The operator can raise DAV_LLM_TOKEN_CAP."
    )


def _unfit(shown: ShownTask) -> Fault | None:
    if not (shown.text or shown.images):
        return Fault.EMPTY
    return Fault.TOO_LARGE if len(shown.text) > MAX_CHARACTERS or len(shown.images) > MAX_IMAGES else None


def _inline(file: bytes) -> str:
    from label_studio_dav.features.image import open_image

    image = open_image(file, IMAGE_SIDE, square=False)
    image.info.clear()
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
