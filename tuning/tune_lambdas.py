"""The λ search, for those with a clone. It is the same as `commgscan tune`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # As a script, this folder comes first on the import path; the packages live in the one above.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from tuning.cli import main

    sys.exit(main(["tune", *sys.argv[1:]]))
