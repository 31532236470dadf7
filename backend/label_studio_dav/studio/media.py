"""Fetches the images and recordings that task data names.

Whoever can edit a task chooses the address, so: the token goes only to Label Studio's own file routes; any other
host must resolve to public addresses or be allowed by the operator; and the socket is opened to the very address
that was checked. Each redirect is judged afresh.
"""

import base64
import ipaddress
import re
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Protocol
from urllib.parse import unquote

import httpcore
import httpx

from label_studio_dav.errors import InputError
from label_studio_dav.features.media import check_size, read_local

SECONDS_A_FILE = 60.0
_SECONDS_A_STEP = 15.0
_REDIRECTS = 5
_FAILURES_BEFORE_REST = 8
_REST_SECONDS = 30.0

_FILE_ROUTE = re.compile(
    r"/data/upload/|/(?:data/local-files|storage-data/uploaded|(?:tasks|projects)/\d+/(?:resolve|presign))/?$"
)
_CLOUD_SCHEMES = ("s3", "gs", "azure-blob", "azure-spi")
_HOST_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_GLOBAL_IPV6 = ipaddress.ip_network("2000::/3")
_TRANSLATED_IPV4 = ipaddress.ip_network("64:ff9b::/96")
_CLOUD_SERVICES = {ipaddress.ip_address("168.63.129.16")}  # Azure's host agent, on an address that looks public

_deadline: ContextVar[float] = ContextVar("deadline")


class _NotFound(InputError):
    """The host answered 404."""


class StudioAccess(Protocol):
    """What fetching needs of the Label Studio client."""

    @property
    def url(self) -> str:
        """Label Studio's address."""

    def auth_headers(self, refresh: bool = False) -> dict[str, str]:
        """Headers that log a request in; newly issued ones if `refresh`."""


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet, and is no wrapper around one that is not."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip in _TRANSLATED_IPV4:
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip not in _GLOBAL_IPV6 or ip.sixtofour or ip.teredo:
            return False
    return ip.is_global and not ip.is_multicast and ip not in _CLOUD_SERVICES


class AllowList:
    """Private host names, addresses and networks that the operator trusts, from text separated by commas."""

    def __init__(self, text: str) -> None:
        self._names: set[str] = set()
        self._networks: list[ipaddress.IPv4Network | ipaddress.IPv6Network] = []
        for entry in text.lower().replace(",", " ").split():
            try:
                self._networks.append(ipaddress.ip_network(entry, strict=False))
            except ValueError:
                if not _HOST_NAME.fullmatch(entry):
                    raise InputError(
                        f"DAV_MEDIA_ALLOW has {entry!r}, which is not a host name, an address or a network. "
                        "Write them as in `minio.internal, 10.0.0.0/8`, with no scheme or port."
                    ) from None
                self._names.add(entry)

    def permits(self, host: str, address: str) -> bool:
        """Whether `host`, found at the IP `address`, may be fetched from."""
        ip = ipaddress.ip_address(address)
        return is_public(address) or host.lower() in self._names or any(ip in network for network in self._networks)


class MediaFetcher:
    """`fetch(task_id, value)` gives the bytes of a file, or raises `InputError` with the reason. Thread-safe.

    A value is an upload or a local-storage path of Label Studio, a cloud-storage URI, a `data:` URI or a web address.
    Without `studio`, only the last two can be read. Reasons name a host at most, as addresses may be signed.
    """

    def __init__(self, studio: StudioAccess | None, allow: str = "") -> None:
        self._studio = studio
        self._home = httpx.URL(studio.url.rstrip("/") + "/") if studio else None
        self._pool = httpcore.ConnectionPool(
            httpx.create_ssl_context(),
            max_connections=32,
            keepalive_expiry=2,
            network_backend=_GuardedNetwork(AllowList(allow), self._home),
        )
        self._login = threading.Lock()
        self._failures: dict[bytes, tuple[int, float]] = {}

    def __call__(self, task_id: Any, value: str) -> bytes:
        if value[:5].lower() == "data:":
            return read_local(value)
        _deadline.set(time.monotonic() + SECONDS_A_FILE)
        try:
            url = self._locate(task_id, value)
            try:
                return self._follow(url)
            except InputError as error:
                if isinstance(error, _NotFound) and value.partition("://")[0].lower() in _CLOUD_SCHEMES:
                    # Label Studio 1.13 to 1.17 have this route in its place.
                    return self._follow(url.copy_with(path=url.path.removesuffix("resolve/") + "presign/"))
                # Tasks often name Label Studio as browsers know it, which is not how a container reaches it.
                if self._home is None or _origin(url) == _origin(self._home) or not _FILE_ROUTE.match(url.path):
                    raise
                _deadline.set(time.monotonic() + SECONDS_A_FILE)
                return self._follow(self._locate(task_id, url.raw_path.decode()))
        except httpx.InvalidURL, UnicodeError:
            raise InputError("not a valid address") from None

    def close(self) -> None:
        """Close the connections that are kept open."""
        self._pool.close()

    def _locate(self, task_id: Any, value: str) -> httpx.URL:
        scheme = value.partition("://")[0].lower()
        if scheme in ("http", "https"):
            return httpx.URL(value)
        if self._home is None:
            raise InputError("the file is kept by Label Studio: set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY")
        if value.startswith("//"):
            return self._home.join(value)
        if scheme in _CLOUD_SCHEMES:
            fileuri = base64.urlsafe_b64encode(value.encode()).decode()
            return self._home.join(f"tasks/{task_id}/resolve/").copy_with(params={"fileuri": fileuri})
        path = ("/" + value.lstrip("/")).removeprefix(self._home.path.rstrip("/") + "/").lstrip("/")
        if path.startswith("upload/"):
            path = f"data/{path}"
        if not (_FILE_ROUTE.match("/" + path.partition("?")[0]) or path.startswith("static/")):
            raise InputError("not a web address, a cloud-storage URI or a file of Label Studio")
        return self._home.join(path)

    def _follow(self, url: httpx.URL) -> bytes:
        for _ in range(_REDIRECTS + 1):
            if url.scheme not in ("http", "https") or not url.host or not 0 < _origin(url)[2] < 2**16:
                raise InputError("not a valid address")
            logged_in = self._takes_token(url)
            status, location, body = self._get(url, self._token(refresh=False) if logged_in else {})
            if status == 401 and logged_in:
                status, location, body = self._get(url, self._token(refresh=True))
            if status == 200:
                return body
            if status not in (301, 302, 303, 307, 308) or not location:
                raise (_NotFound if status == 404 else InputError)(f"{url.host} answered HTTP {status}")
            url = url.join(location)
        raise InputError(f"more than {_REDIRECTS} redirects")

    def _takes_token(self, url: httpx.URL) -> bool:
        if self._home is None or _origin(url) != _origin(self._home) or not url.path.startswith(self._home.path):
            return False
        climbs = ".." in re.split(r"[/\\]", unquote(url.path))
        return not climbs and bool(_FILE_ROUTE.match(url.path, len(self._home.path) - 1))

    def _token(self, *, refresh: bool) -> dict[str, str]:
        with self._login:
            return self._studio.auth_headers(refresh=refresh) if self._studio else {}

    def _get(self, url: httpx.URL, token: dict[str, str]) -> tuple[int, str, bytes]:
        """The status, the `Location` header and, on success, the body."""
        failures, last = self._failures.get(url.netloc, (0, 0.0))
        if failures >= _FAILURES_BEFORE_REST and time.monotonic() < last + _REST_SECONDS:
            raise InputError(f"{url.host} is not answering")  # spares a time-out for each of its files
        target = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        headers = {"Host": url.netloc.decode(), "User-Agent": "label-studio-dav", "Accept": "*/*"}
        if url.userinfo:
            headers["Authorization"] = "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        try:
            with self._pool.stream("GET", target, headers=[*(headers | token).items()]) as response:
                answered = httpx.Headers(response.headers)
                body = _read_body(answered, response.iter_stream()) if response.status == 200 else b""
        except (httpcore.TimeoutException, httpcore.NetworkError, httpcore.ProtocolError) as error:
            self._failures[url.netloc] = (self._failures.get(url.netloc, (0, 0.0))[0] + 1, time.monotonic())
            if isinstance(error, httpcore.TimeoutException):
                raise InputError(f"{url.host} took too long") from None
            detail = f" ({error})" if isinstance(error, httpcore.ConnectError) else ""
            raise InputError(f"the connection to {url.host} failed{detail}") from None
        self._failures.pop(url.netloc, None)
        return response.status, answered.get("location", ""), body


def _read_body(headers: httpx.Headers, chunks: Iterable[bytes]) -> bytes:
    if (length := headers.get("content-length", "")).isdecimal():
        check_size(int(length))
    body = bytearray()
    for chunk in chunks:
        body += chunk
        check_size(len(body))
    return bytes(body)


def _origin(url: httpx.URL) -> tuple[str, str, int]:
    default = 443 if url.scheme == "https" else 80
    return url.scheme, url.raw_host.decode(), default if url.port is None else url.port


def _time_left() -> float:
    """How long the next socket operation may take."""
    left = _deadline.get() - time.monotonic()
    if left <= 0:
        raise httpcore.TimeoutException
    return min(left, _SECONDS_A_STEP)


class _GuardedNetwork(httpcore.SyncBackend):
    def __init__(self, allowed: AllowList, home: httpx.URL | None) -> None:
        self._allowed = allowed
        self._home = _origin(home)[1:] if home else None

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except OSError:
            raise httpcore.ConnectError("no such host") from None
        addresses = [
            address
            for address in dict.fromkeys(str(entry[4][0]) for entry in found)
            if (host, port) == self._home or self._allowed.permits(host, address)
        ]
        if not addresses:
            raise InputError(f"{host} is a private address: add it to DAV_MEDIA_ALLOW to fetch from it")
        for address in addresses[:-1]:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return _TimedStream(super().connect_tcp(address, port, _time_left() / 3))
        return _TimedStream(super().connect_tcp(addresses[-1], port, _time_left()))


class _TimedStream(httpcore.NetworkStream):
    """Holds a whole download to its deadline. Plain time-outs start again with every byte that trickles in."""

    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _time_left())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, _time_left())

    def start_tls(self, ssl_context: Any, server_hostname: str | None = None, timeout: float | None = None) -> Any:
        return _TimedStream(self._stream.start_tls(ssl_context, server_hostname, _time_left()))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
