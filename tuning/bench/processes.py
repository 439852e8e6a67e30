"""Start-up time and peak memory, which only fresh processes can show."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial

import psutil

from tuning.bench.timing import medians, seconds

_SHORT_RUN = 20_000
_POLL_SECONDS = 0.02
_COMMANDS = {
    "help_s": ["-m", "tuning", "--help"],
    "import_s": ["-c", "import commgscan"],
    "import_rllib_s": ["-c", "import ray.rllib"],
}


def measure_processes(repeats: int) -> dict[str, float]:
    """Start-up times, and the peak memory of a short and a long run."""

    def launch(arguments: list[str]) -> float:
        return seconds(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True))

    times = medians({name: partial(launch, arguments) for name, arguments in _COMMANDS.items()}, min(repeats, 3))
    return times | {
        "peak_memory_mb": _peak_megabytes(_SHORT_RUN),
        "peak_memory_10x_run_mb": _peak_megabytes(10 * _SHORT_RUN),
    }


def _peak_megabytes(episodes: int) -> float:
    """The most resident memory of a `commgscan train` process, without Ray's own processes."""
    peak = 0
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        flags = ["--episodes", str(episodes), "--out", folder, "--address", "local"]
        with psutil.Popen([sys.executable, "-m", "tuning", "train", *flags], stdout=output, stderr=output) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(_POLL_SECONDS)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"The training process failed:\n{output.read()}")
    return peak / 1e6
