"""Ctrl-C, and the SIGTERM with which schedulers take a machine back."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def handled(numbers: Iterable[int], handler: Any) -> Iterator[None]:
    """Give signals a handler for a block. Only the main thread can, so in others this does nothing."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def stops_held() -> Iterator[None]:
    """Put off a request to stop until a block has ended. Processes that it starts never hear such requests."""
    heard: list[int] = []
    try:
        with handled(STOP_SIGNALS, lambda number, frame: heard.append(number)), ExitStack() as stack:
            if hasattr(signal, "pthread_sigmask"):  # Children inherit the mask.
                before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
            yield
    finally:
        if heard:
            signal.raise_signal(heard[0])
