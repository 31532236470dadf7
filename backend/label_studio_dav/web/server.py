"""Run the app on waitress, with the scheduler and its queue beside it."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from functools import cache
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import waitress

from label_studio_dav.errors import DavError
from label_studio_dav.jobs import open_queue
from label_studio_dav.jobs.logs import start_logging
from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline.context import Context
from label_studio_dav.studio.client import load_sdk
from label_studio_dav.web.app import MAX_REQUEST_BYTES, create_app
from label_studio_dav.web.backend import Backend
from label_studio_dav.web.console.concurrency import MAX_REQUESTS


def serve(context: Context, host: str, port: int, ready: Callable[[], None], backend: type[Backend] = Backend) -> None:
    """Serve until Ctrl-C or SIGTERM, calling `ready` once the port is ours."""
    start_logging()
    _ = context.studio, context.secret  # a missing token or a broken store is better found now than by a worker
    queue = open_queue(context.environment)
    scheduler = Scheduler(context, queue)
    scheduler.start()
    try:
        app = create_app(context, scheduler, backend)
        try:
            server = waitress.create_server(
                app, host=host, port=port, threads=8 + MAX_REQUESTS, max_request_body_size=MAX_REQUEST_BYTES
            )
        except (OSError, ValueError) as error:
            raise DavError(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        load_sdk()  # or the console's first call to Label Studio would keep the interpreter busy for seconds
        gc.freeze()  # a full collection over the imported libraries would stall a request
        sys.setswitchinterval(0.001)  # a call of Label Studio's gives way to a page's thread at every read and write
        ready()
        server.run()
    finally:
        scheduler.stop()


def lazy_app(backend: type[Backend]) -> WSGIApplication:
    """The app for another WSGI server. It starts with the first request, as threads would not survive a fork."""
    starting = threading.Lock()

    @cache
    def started() -> WSGIApplication:
        start_logging()
        context = Context()
        _ = context.studio, context.secret
        scheduler = Scheduler(context, open_queue(context.environment))
        scheduler.start()
        return create_app(context, scheduler, backend)

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with starting:
            app = started()
        return app(environ, start_response)

    return answer
