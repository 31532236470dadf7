"""Servers as child processes on loopback, which never outlive the process that started them."""

import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import httpx

from label_studio_dav.errors import DavError

_START_SECONDS = 600
# The child's input is a pipe from its parent, which closes however the parent ends.
_END_WITH_PARENT = """
import os, signal, threading
threading.Thread(target=lambda: (os.read(0, 1), os.kill(os.getpid(), signal.SIGTERM)), daemon=True).start()
"""


def free_port() -> int:
    """A loopback port that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_free(port: int) -> bool:
    """Whether we could listen on a loopback port."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def start_python(
    python: str, code: str, arguments: Sequence[str], env: Mapping[str, str], log: Path, cwd: Path | None = None
) -> subprocess.Popen[bytes]:
    """Run code in a session of its own, so that Ctrl-C reaches only us, and we stop the children in order."""
    with log.open("ab") as output:
        return subprocess.Popen(
            [python, "-c", _END_WITH_PARENT + code, *arguments],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def stop_process(process: subprocess.Popen[bytes]) -> None:
    """End a child, by force if it takes too long."""
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    if process.stdin:
        process.stdin.close()


def wait_until_up(process: subprocess.Popen[bytes], url: str, log: Path) -> None:
    """Return once a server that we have just started answers at `url`."""
    deadline = time.time() + _START_SECONDS
    earlier = log.stat().st_size
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.time() < deadline:
            try:
                if client.get(url).is_success:
                    return
            except httpx.HTTPError:
                pass
            time.sleep(0.2)
    stop_process(process)
    output = log.read_bytes()[earlier:].decode(errors="replace")
    raise DavError(f"The server at {url} did not start. The end of {log}:\n{output[-2000:]}")
