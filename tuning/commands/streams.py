"""Standard streams that are closed, full, or in a narrow encoding."""

import io
import os
import sys
from contextlib import suppress


def prepare() -> None:
    """Put the null device in the place of a closed stream, and let any text through the others."""
    # In this order each takes its usual descriptor, which a results file would otherwise get.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
            os.set_inheritable(getattr(sys, name).fileno(), True)
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            with suppress(io.UnsupportedOperation):  # It has been read from already.
                stream.reconfigure(errors="backslashreplace")


def settle() -> None:
    """Drop output that cannot be written, which Python would try again, and complain of, as it exits."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
