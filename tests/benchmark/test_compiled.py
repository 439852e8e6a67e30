import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

SCRIPT = "from commgscan.world import batch, geometry; print(geometry.inside(1, 1, 2))"


@pytest.mark.parametrize("writable", [True, False])
def test_code_is_cached_where_it_can_be_and_runs_where_it_cannot(tmp_path, writable):
    package = shutil.copytree(ROOT / "commgscan", tmp_path / "commgscan", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in each folder's place stops even root, whom permissions do not.
    for folder in [tmp_path / "home"] + [package / "world" / "__pycache__"] * (not writable):
        folder.touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | home, capture_output=True, text=True
    )
    assert done.stdout == "True\n", done.stderr
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == (not writable)
    assert bool(list(package.rglob("*.nbi"))) == writable
