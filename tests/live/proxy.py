"""A loopback proxy that injects faults between two real servers."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from label_studio_dav.studio.server_settings import HEADER


class Proxy:
    """Passes requests on to `target`, or to `fault(method, path, forward)` while that is set.

    A fault returns the reply to send, as `forward()` does, or None to hang up.
    """

    def __init__(self, target):
        self.fault, self.target = None, target
        self._client = httpx.Client(timeout=120, trust_env=False)
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                proxy._relay(self)

            do_POST = do_PATCH = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._client.close()

    def _relay(self, request):
        body = request.rfile.read(int(request.headers.get("content-length", 0)))
        headers = {name: request.headers[name] for name in ("authorization", "content-type") if name in request.headers}

        def forward():
            return self._client.request(request.command, self.target + request.path, content=body, headers=headers)

        with suppress(OSError, httpx.HTTPError):  # one side has been killed
            fault = self.fault
            if (reply := fault(request.command, request.path, forward) if fault else forward()) is not None:
                request.send_response(reply.status_code)
                request.send_header("content-type", reply.headers.get("content-type", "application/json"))
                request.send_header("content-length", str(len(reply.content)))
                if HEADER in reply.headers:
                    request.send_header(HEADER, reply.headers[HEADER])
                request.end_headers()
                request.wfile.write(reply.content)
