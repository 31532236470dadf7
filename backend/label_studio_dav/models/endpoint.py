"""An OpenAI-compatible endpoint, through the official client.

An endpoint's own error text can quote the key or the task, so none of it is kept: a failure is only a `Fault`.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from label_studio_dav.errors import InputError
from label_studio_dav.models.faults import Fault
from label_studio_dav.settings import Environment

RETRIES = 2
_ALTERNATIVES = 5
_BY_STATUS = {
    401: Fault.DENIED,
    402: Fault.DENIED,
    403: Fault.DENIED,
    404: Fault.NOT_FOUND,
    429: Fault.RATE_LIMITED,
    400: Fault.REJECTED,
    413: Fault.REJECTED,
    422: Fault.REJECTED,
}
_FALLBACKS: dict[str, tuple[str, ...]] = {
    "logprobs": ("logprobs",),
    "temperature": ("temperature",),
    "max_tokens": ("max_tokens",),
    "schema": ("response_format", "json_schema"),
}
"""What an endpoint may lack, each with the words by which its refusal says so."""


class Token(NamedTuple):
    """A piece of the reply, and the probability of each piece that could have stood there, itself included."""

    piece: bytes
    odds: dict[bytes, float]


@dataclass(frozen=True)
class Completion:
    """A reply or a `fault`. `used` is the tokens to pay for, or None if the endpoint did not say."""

    text: str = ""
    tokens: list[Token] = field(default_factory=list)
    used: int | None = 0
    fault: Fault | None = None


def endpoint_host(environment: Environment) -> str | None:
    """Where tasks would go, without any secret in the address; None until the operator has named it and a model."""
    if not (environment.llm_url and environment.llm_model):
        return None
    try:
        address = urlsplit(environment.llm_url.get_secret_value())
        host = address.netloc.rpartition("@")[2] if address.scheme in ("http", "https") and address.port != 0 else ""
    except ValueError:
        host = ""
    if not host:
        raise InputError("DAV_LLM_URL must be an address such as http://localhost:11434/v1.")
    return host


def require_endpoint(environment: Environment) -> str:
    """`endpoint_host`, or an error that says what to set."""
    if host := endpoint_host(environment):
        return host
    raise InputError("No LLM is set up. Set DAV_LLM_URL and DAV_LLM_MODEL, and DAV_LLM_API_KEY if it needs a key.")


class Endpoint:
    """The operator's endpoint. Safe to share between threads."""

    def __init__(self, environment: Environment) -> None:
        import openai

        require_endpoint(environment)
        assert environment.llm_url
        key = environment.llm_api_key.get_secret_value().strip() if environment.llm_api_key else "none"
        if not (key.isascii() and key.isprintable()):
            raise InputError("DAV_LLM_API_KEY holds a character that no key has.")
        # Left to itself, the client would send this address the OPENAI_* key and ids in the environment.
        headers: Any = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        self._client = openai.OpenAI(
            base_url=environment.llm_url.get_secret_value(),
            api_key=key or "none",
            timeout=environment.llm_timeout_seconds,
            max_retries=RETRIES,
            default_headers=headers,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        self._environment = environment
        self._lacks: frozenset[str] = frozenset()

    def close(self) -> None:
        """Close the connections."""
        self._client.close()

    def complete(self, messages: list[dict[str, Any]], schema: dict[str, Any]) -> Completion:
        """Ask once, with the client's retries. What the endpoint refuses to do is left out from then on."""
        import openai

        lacks = self._lacks
        while True:
            try:
                response = self._client.chat.completions.with_raw_response.create(
                    **self._arguments(messages, schema, lacks)
                )
            except openai.APITimeoutError:
                return Completion(used=None, fault=Fault.TIMEOUT)
            except openai.APIStatusError as error:
                said = error.message.lower() if error.status_code in (400, 403, 422) else ""
                named = {name for name, words in _FALLBACKS.items() if any(word in said for word in words)}
                if not named - lacks:
                    return Completion(fault=_BY_STATUS.get(error.status_code, Fault.OUTAGE))
                lacks |= named
            except openai.OpenAIError:
                return Completion(fault=Fault.OUTAGE)
            else:
                self._lacks |= lacks  # only now, since the refusal may have quoted a task
                return _completion(response.http_response)

    def _arguments(self, messages: list[Any], schema: dict[str, Any], lacks: frozenset[str]) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in lacks else "max_tokens"
        arguments = {"model": self._environment.llm_model, "messages": messages}
        wanted: dict[str, dict[str, Any]] = {
            "logprobs": {"logprobs": True, "top_logprobs": _ALTERNATIVES},
            "temperature": {"temperature": 0},
            "schema": {
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": "answers", "strict": True, "schema": schema},
                }
            },
        }
        offered = {key: value for name, part in wanted.items() if name not in lacks for key, value in part.items()}
        return {**arguments, **offered, limit: self._environment.llm_reply_tokens}


def _completion(response: Any) -> Completion:
    try:
        body = response.json()
        choice = body["choices"][0]
        text = choice["message"].get("content")
        refused = choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter"
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:  # such as a proxy's page
        return Completion(fault=Fault.OUTAGE)
    usage = body.get("usage")
    used = usage.get("total_tokens") if isinstance(usage, dict) else None
    used = used if isinstance(used, int) and 0 < used < 2**31 else None
    if refused:
        return Completion(used=used, fault=Fault.REFUSED)
    if choice.get("finish_reason") == "length":
        return Completion(used=used, fault=Fault.CUT_OFF)
    return Completion(text if isinstance(text, str) else "", _tokens(choice), used)


def _tokens(choice: dict[str, Any]) -> list[Token]:
    def piece(entry: dict[str, Any]) -> bytes:
        return bytes(iter(entry["bytes"])) if entry.get("bytes") else entry["token"].encode()

    def odds(entry: dict[str, Any]) -> dict[bytes, float]:
        return {piece(each): math.exp(min(each["logprob"], 0)) for each in [*(entry.get("top_logprobs") or ()), entry]}

    try:
        return [Token(piece(entry), odds(entry)) for entry in choice["logprobs"]["content"]]
    except ValueError, LookupError, TypeError, AttributeError:
        return []
