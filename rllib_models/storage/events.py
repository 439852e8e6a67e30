"""A run's metrics as TensorBoard's events."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from rllib_models.storage import folders


@contextmanager
def event_log(folder: Path, episodes: int) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """The function that logs a record. TensorBoard drops any earlier events from after so many `episodes`."""
    # `SummaryWriter` writes in a thread, which dies on a full disk and leaves training to wait on its queue for ever.
    with folders.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # Resolved, because tensorboardX reads a leading "s3:" or "gs:" as a remote store.
        writer = EventsWriter(str(folder.resolve() / "events"))

    def write(step: int, *contents: dict[str, Any]) -> None:
        with folders.writing(folder):
            for each in contents:
                writer.write_event(Event(wall_time=time.time(), step=step, **each))
            writer.flush()

    def log(record: Mapping[str, Any]) -> None:
        scalars = (scalar(name, value) for name, value in record.items() if value is not None)
        write(record["episodes"], *({"summary": each} for each in scalars))

    try:
        write(episodes + 1, {"session_log": SessionLog(status=SessionLog.START)})
        yield log
    finally:
        with suppress(OSError):  # Every write is flushed, so a failure here has been reported already.
            writer.close()
