import base64
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from label_studio_dav.errors import InputError
from label_studio_dav.features import media as files
from label_studio_dav.studio import media
from label_studio_dav.studio.media import AllowList, MediaFetcher, is_public


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        self.server.hosts.append(self.headers["Host"])
        with suppress(ConnectionError):
            self.server.answer(self)

    def reply(self, status=200, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    started = []

    def start(answer=lambda request: request.reply(body=b"file")):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answer, server.seen, server.hosts = answer, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        started.append(server)
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


class Login:
    def __init__(self, url):
        self.url, self.issued = url, 1

    def auth_headers(self, refresh=False):
        self.issued += refresh
        return {"Authorization": f"Bearer {self.issued}"}


@pytest.mark.parametrize("prefix", ["", "/studio"])
def test_files_of_label_studio_are_fetched_with_the_token(serve, prefix):
    studio = serve()
    fetch = MediaFetcher(Login(studio.url + prefix))
    upload = f"{prefix}/data/upload/1/a.png"
    for value, path in {
        "/data/upload/1/a.png": upload,
        "upload/1/a.png": upload,
        upload: upload,
        studio.url + upload: upload,
        "/data/local-files/?d=my photos/é.png": f"{prefix}/data/local-files/?d=my%20photos/%C3%A9.png",
    }.items():
        assert fetch(7, value) == b"file"
        assert studio.seen[-1] == (path, "Bearer 1")


def test_cloud_storage_resolves_through_label_studio_and_the_token_stays_behind(serve):
    bucket = serve()
    studio = serve(lambda request: request.reply(303, Location=f"{bucket.url}/data/upload/a.png?signature=s"))
    assert MediaFetcher(Login(studio.url), "127.0.0.1")(7, "s3://bucket/a b.png") == b"file"
    asked = urlsplit(studio.seen[0][0])
    assert asked.path == "/tasks/7/resolve/"
    assert base64.urlsafe_b64decode(parse_qs(asked.query)["fileuri"][0]) == b"s3://bucket/a b.png"
    assert bucket.seen == [("/data/upload/a.png?signature=s", None)]


def test_cloud_storage_is_presigned_by_a_release_that_cannot_resolve(serve):
    studio = serve(lambda request: request.reply(200 if request.path.startswith("/tasks/7/presign/") else 404, b"file"))
    assert MediaFetcher(Login(studio.url))(7, "gs://bucket/a.png") == b"file"
    (first, _), (second, token) = studio.seen
    assert (urlsplit(second).query, token) == (urlsplit(first).query, "Bearer 1")


def test_an_expired_token_is_renewed_once(serve):
    studio = serve(lambda request: request.reply(200 if request.headers["Authorization"] == "Bearer 2" else 401, b"x"))
    fetch = MediaFetcher(login := Login(studio.url))
    assert fetch(1, "/data/upload/1/a.png") == b"x"
    login.issued = 5
    with pytest.raises(InputError, match="HTTP 401"):
        fetch(1, "/data/upload/1/a.png")
    assert len(studio.seen) == 4


@pytest.mark.parametrize("path", ["/api/projects", "/data/upload/../../api/x", "/data/upload/%2e%2e/%2e%2e/api/x"])
def test_the_token_opens_no_route_but_those_of_files(serve, path):
    studio = serve()
    MediaFetcher(Login(studio.url))(1, studio.url + path)
    assert studio.seen[0][1] is None


def test_label_studio_under_another_name_is_asked_at_our_address(serve):
    studio, outside = serve(), serve()
    assert MediaFetcher(Login(studio.url))(1, f"{outside.url}/data/local-files/?d=a.png") == b"file"
    assert (studio.seen, outside.seen) == ([("/data/local-files/?d=a.png", "Bearer 1")], [])


def test_a_private_address_needs_the_allow_list_even_after_a_redirect(serve):
    private = serve()
    studio = serve(lambda request: request.reply(302, Location=f"{private.url}/a.png"))
    for value in (f"{private.url}/a.png", f"http://localhost:{private.server_port}/a.png", "/data/upload/1/a.png"):
        with pytest.raises(InputError, match="DAV_MEDIA_ALLOW"):
            MediaFetcher(Login(studio.url), "files.internal, 10.0.0.0/8")(1, value)
    assert private.seen == []
    assert MediaFetcher(None, "127.0.0.0/8")(1, f"{private.url}/a.png") == b"file"


def test_a_name_is_looked_up_once_so_the_checked_address_is_the_one_used(serve, monkeypatch):
    server, names, look_up = serve(), [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda name, *a, **k: names.append(name) or look_up("127.0.0.1", *a, **k)
    )
    assert MediaFetcher(None, "Files.test")(1, f"http://files.test:{server.server_port}/a.png") == b"file"
    assert (names.count("files.test"), server.hosts) == (1, [f"files.test:{server.server_port}"])


def test_addresses_are_classified():
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 168.63.129.16 224.0.0.1
        255.255.255.255 :: ::1 fe80::1%1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1
        2002:a00:1::"""
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:4700::1", "64:ff9b::93.184.216.34"]))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text("abc.:/,019 *-"))
def test_an_allow_list_is_understood_or_refused(text):
    try:
        assert not AllowList(text).permits("other.test", "192.168.7.7") or "/" in text
    except InputError as error:
        assert "DAV_MEDIA_ALLOW" in str(error)


@pytest.mark.parametrize("value", ["file:///a.png", "/a.png", "ftp://a.test/a.png", "http://", "http://:x", "data:x"])
def test_other_values_are_refused(serve, value):
    studio = serve()
    with pytest.raises(InputError, match="not a"):
        MediaFetcher(Login(studio.url))(1, value)
    assert studio.seen == []


def test_inline_data_needs_no_server():
    assert MediaFetcher(None)(1, "data:image/png;base64,ZmlsZQ==") == b"file"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda request: request.reply(Content_Length="5000"), "over the limit"),
        (lambda request: request.reply(body=bytes(5000)), "over the limit"),
        (lambda request: request.reply(body=b"cut", Content_Length="500"), "connection .* failed"),
        (lambda request: request.reply(302, Location="/again"), "redirects"),
        (lambda request: request.reply(302, Location="file:///a.png"), "not a valid address"),
        (lambda request: request.reply(404), "HTTP 404"),
    ],
)
def test_a_bad_answer_is_named_without_the_address(serve, monkeypatch, answer, reason):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=reason) as raised:
        MediaFetcher(None, "127.0.0.1")(1, f"{serve(answer).url}/a.png?signature=secret")
    assert "secret" not in str(raised.value)


def test_an_answer_that_trickles_in_meets_the_deadline(serve, monkeypatch):
    def trickle(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
        for _ in range(200):
            request.wfile.write(b"x")
            time.sleep(0.02)

    monkeypatch.setattr(media, "SECONDS_A_FILE", 0.2)
    with pytest.raises(InputError, match="took too long"):
        MediaFetcher(None, "127.0.0.1")(1, f"{serve(trickle).url}/a.png")


def test_a_host_that_keeps_failing_is_left_alone(serve):
    server, fetch = serve(lambda request: None), MediaFetcher(None, "127.0.0.1")
    for number in range(30):
        with pytest.raises(InputError):
            fetch(1, f"{server.url}/{number}.png")
    assert len(server.seen) == 8
