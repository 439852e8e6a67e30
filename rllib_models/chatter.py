"""Keeps Ray's own messages off the terminal."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path

_LOGGERS = ("ray", "ray.rllib", "ray.tune", "optuna", "py.warnings")
_STDERR = 2


@contextmanager
def chatter_to(log: Path) -> Iterator[None]:
    """Append Ray's logging, warnings and the output of its compiled core to a file. `sys.stderr` still shows."""
    with ExitStack() as stack:
        file = stack.enter_context(log.open("a", encoding="utf-8"))
        handler = logging.StreamHandler(file)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        for logger in map(logging.getLogger, _LOGGERS):
            stack.callback(vars(logger).update, handlers=logger.handlers, propagate=logger.propagate)
            logger.handlers, logger.propagate = [handler], False

        stack.enter_context(warnings.catch_warnings())
        logging.captureWarnings(True)
        stack.callback(logging.captureWarnings, False)

        terminal = stack.enter_context(os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace"))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(terminal))
        stack.callback(os.dup2, terminal.fileno(), _STDERR)
        os.dup2(file.fileno(), _STDERR)
        yield
