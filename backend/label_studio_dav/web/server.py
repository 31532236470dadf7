"""Run the app on waitress, with the scheduler and its queue beside it."""

import gc
import signal
import sys
from collections.abc import Callable

import waitress

from label_studio_dav.errors import DavError
from label_studio_dav.jobs import open_queue
from label_studio_dav.jobs.logs import start_logging
from label_studio_dav.jobs.scheduler import Scheduler
from label_studio_dav.pipeline.context import Context
from label_studio_dav.web.app import MAX_REQUEST_BYTES, create_app


def serve(context: Context, host: str, port: int, ready: Callable[[], None]) -> None:
    """Serve until Ctrl-C or SIGTERM, calling `ready` once the port is ours."""
    start_logging()
    _ = context.studio, context.secret  # a missing token or a broken store is better found now than by a worker
    queue = open_queue(context.environment)
    scheduler = Scheduler(context, queue)
    scheduler.start()
    try:
        app = create_app(context, scheduler)
        try:
            server = waitress.create_server(
                app, host=host, port=port, threads=8, max_request_body_size=MAX_REQUEST_BYTES
            )
        except (OSError, ValueError) as error:
            raise DavError(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        gc.freeze()  # a full collection over the imported libraries would stall a request
        ready()
        server.run()
    finally:
        scheduler.stop()
