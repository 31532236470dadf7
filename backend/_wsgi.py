"""What `label-studio-ml start backend` runs: `serve`, answering through the `LabelStudioMLBase` subclass.

A WSGI server of your own can load `_wsgi:app` instead.
"""

import argparse
import sys

from label_studio_dav.cli.service import run_server
from label_studio_dav.errors import DavError
from label_studio_dav.web.adapter import ModelBackend
from label_studio_dav.web.server import lazy_app

app = lazy_app(ModelBackend)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="label-studio-ml start backend")
    parser.add_argument("--host", default="127.0.0.1", help="The address to listen on; 0.0.0.0 for all.")
    parser.add_argument("-p", "--port", type=int, default=9090, help="The port to listen on.")
    options = parser.parse_args()
    try:
        run_server(options.host, options.port, ModelBackend)
    except DavError as error:
        sys.exit(f"Error: {error}")
