"""How long `textprior --help` takes, beside `python -c "import numpy"`."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.common import print_table

RUNS = 15
TEXTPRIOR = str(Path(sys.executable).with_name("textprior"))
PEER = 'python -c "import numpy"'
COMMANDS = {
    PEER: [sys.executable, "-c", "import numpy"],
    "textprior --help": [TEXTPRIOR, "--help"],
    "textprior train --help": [TEXTPRIOR, "train", "--help"],
}


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    # The commands take turns, so that a slow spell of the machine falls on all alike.
    rounds = [{name: seconds(command) for name, command in COMMANDS.items()} for _ in range(RUNS)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in COMMANDS}
    print_table(
        ["Command", "Median seconds", "Ratio"],
        (
            [f"`{name}`", median, f"{median / medians[PEER]:.1f}×"]
            for name, median in medians.items()
        ),
    )


if __name__ == "__main__":
    main()
