"""Go past each limit in a process that is capped in memory and time: python -m benchmarks.limits."""

import io
import multiprocessing
import resource
import socket
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from PIL import Image

from label_studio_dav import InputError, aggregate
from label_studio_dav.features import read_content
from label_studio_dav.local.processes import free_port
from label_studio_dav.studio.config import parse_config
from tests.live.harness import Service, Site

MEMORY, SECONDS = 3 * 2**30, 30


def request(folder):
    """No body follows the header: the refusal must not wait for one."""
    with Service(Site(f"http://127.0.0.1:{free_port()}", "unused", ""), folder) as service:
        began = time.time()
        with socket.create_connection(("127.0.0.1", service.port), timeout=SECONDS) as line:
            head = f"POST /{service.context.secret}/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**32}"
            line.sendall(f"{head}\r\n\r\n".encode())
            return line.recv(1000).decode().splitlines()[0], time.time() - began


def refusal(work):
    began = time.time()
    try:
        work()
    except InputError as error:
        return str(error), time.time() - began
    raise AssertionError("It was not refused.")


def votes(tasks, classes):
    return pd.DataFrame({"task": np.arange(tasks), "annotator": "a", "label": np.arange(tasks) % classes})


def media(folder, kind, write):
    file = folder / "file"
    with file.open("wb") as stream:
        write(stream)

    def read():
        content = read_content(pd.DataFrame({"task": [1], "file": [str(file)]}), types={"file": kind})
        raise InputError(content.unreadable[1])

    return refusal(read)


def silence(stream):
    recording = io.BytesIO()
    soundfile.write(recording, np.zeros(8000 * 3600, np.int16), 8000, format="FLAC")
    stream.write(recording.getvalue())


CASES = {
    "A request of 4 GiB": request,
    "100,000 classes": lambda _: refusal(lambda: aggregate(votes(100_000, 100_000))),
    "1,000,000 tasks in 1,000 classes": lambda _: refusal(lambda: aggregate(votes(1_000_000, 1000))),
    "A media file of 8 GiB": lambda folder: media(folder, "image", lambda stream: stream.truncate(2**33)),
    "A small PNG of 400 million pixels": lambda folder: media(
        folder, "image", lambda stream: Image.new("1", (20_000, 20_000)).save(stream, "PNG")
    ),
    "A small FLAC of one hour": lambda folder: media(folder, "audio", silence),
    "A config 300,000 tags deep": lambda _: refusal(lambda: parse_config("<View>" * 300_000 + "</View>" * 300_000)),
    "A config with nested entities": lambda _: refusal(
        lambda: parse_config('<!DOCTYPE v [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><View>&b;</View>')
    ),
}


def capped(name):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    with tempfile.TemporaryDirectory() as folder:
        message, seconds = CASES[name](Path(folder))
    print(f"{name}: refused in {seconds:.2f} s. {message}", flush=True)


def main():
    for name in CASES:
        process = multiprocessing.get_context("spawn").Process(target=capped, args=[name])
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"{name}: no clean refusal (exit code {process.exitcode}).")


if __name__ == "__main__":
    main()
