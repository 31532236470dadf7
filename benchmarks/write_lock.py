"""Watch the write lock of a SQLite database from outside, without ever taking it. Linux only."""

import fcntl
import os
import struct
import threading
import time

RESERVED_BYTE = 0x40000001  # where SQLite's writer holds a POSIX lock, from its first write until its commit
FLOCK = "hhqqi4x"


class WriteLock:
    """A context manager whose `holds` gets the start and the seconds of each time that the lock was seen held."""

    def __init__(self, database):
        self._database, self._done, self.holds = database, threading.Event(), []
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    def _watch(self):
        query, since = struct.pack(FLOCK, fcntl.F_WRLCK, os.SEEK_SET, RESERVED_BYTE, 1, 0), None
        with open(self._database, "rb") as file:
            while not self._done.wait(0.001):
                held = struct.unpack(FLOCK, fcntl.fcntl(file, fcntl.F_GETLK, query))[0] != fcntl.F_UNLCK
                if held and since is None:
                    since = time.time()
                elif since is not None and not held:
                    self.holds.append((since, time.time() - since))
                    since = None
