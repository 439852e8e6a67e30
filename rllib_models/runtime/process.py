"""Process-wide settings."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_STDERR, _OWNER_ONLY = 2, 0o600
_terminals: list[int] = []  # Where standard error went before each `stderr_to` that is in force.


def configure_process(threads: int) -> None:
    """Set torch's threads, and have the allocator keep freed memory."""
    torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each update's tensors go back to the kernel, and the next update faults them in page by page.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a block."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def stderr_to(log: Path) -> Iterator[None]:
    """Append all that this process writes to standard error in a block, compiled code included, to a file."""
    sys.stderr.flush()
    log.touch(_OWNER_ONLY)  # Short of memory, Ray writes the command lines of other processes there.
    with log.open("ab") as file, os.fdopen(os.dup(_STDERR), "wb") as original:
        os.dup2(file.fileno(), _STDERR)
        _terminals.append(original.fileno())
        try:
            yield
        finally:
            with suppress(OSError):  # The log's disk may be full.
                sys.stderr.flush()
            os.dup2(_terminals.pop(), _STDERR)


def tell_user(text: str) -> None:
    """Write a line to the user's own standard error, even inside `stderr_to`."""
    terminal = _terminals[0] if _terminals else _STDERR
    erase = "\r\x1b[K" if os.isatty(terminal) else ""  # A progress bar may be on this line.
    with suppress(OSError):  # Nobody may be reading.
        os.write(terminal, f"{erase}{text}\n".encode(errors="backslashreplace"))
