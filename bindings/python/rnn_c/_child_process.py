"""Runs work that may crash or never end in a copy of the process."""

import os
import resource
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ._errors import Error

DONE = 0


def limit(kind: int, most: int) -> None:
    present, _ = resource.getrlimit(kind)
    least = most if present == resource.RLIM_INFINITY else min(most, present)
    resource.setrlimit(kind, (least, least))


def serve(pipe: int, work: Callable[[], bytes], seconds: int, more_bytes: int) -> None:
    """Sends a byte with the status, and then the result or a message."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    pages = int(Path("/proc/self/statm").read_text().split()[5])
    limit(resource.RLIMIT_DATA, pages * resource.getpagesize() + more_bytes)
    limit(resource.RLIMIT_CPU, seconds)
    limit(resource.RLIMIT_CORE, 0)
    # A lock that another thread held at the fork is never released here.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(20 * seconds)
    try:
        status, result = DONE, work()
    except Error as error:
        status, result = error.status, str(error).encode()
    with open(pipe, "wb") as file:
        file.writelines([bytes([status]), result])


def result_of_child(work: Callable[[], bytes], seconds: int, more_bytes: int) -> bytes:
    """Raises the child's Error again, and ChildProcessError if it ends in any other way."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        with open(writing, "wb"), warnings.catch_warnings(action="ignore"):
            child = os.fork()
            if child == 0:
                try:
                    pipe.close()
                    serve(writing, work, seconds, more_bytes)
                finally:
                    os._exit(0)
        try:
            status, result = pipe.read(1), pipe.read()
        finally:
            pipe.close()
            with suppress(ChildProcessError):  # a program that ignores SIGCHLD has none to wait for
                os.waitpid(child, 0)
    if not status:
        raise ChildProcessError
    for kind in Error.__subclasses__():
        if kind.status == status[0]:
            raise kind(result.decode())
    return result
