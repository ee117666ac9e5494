"""The CPU time of `textprior --help`, beside `python -c "import numpy"`."""

import resource
import statistics
import subprocess
import sys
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
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    # The commands take turns, so that a slow spell of the machine falls on all alike.
    rounds = [{name: seconds(command) for name, command in COMMANDS.items()} for _ in range(RUNS)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in COMMANDS}
    print_table(
        ["Command", "Median CPU seconds", "Ratio"],
        (
            [f"`{name}`", median, f"{median / medians[PEER]:.1f}×"]
            for name, median in medians.items()
        ),
    )


if __name__ == "__main__":
    main()
