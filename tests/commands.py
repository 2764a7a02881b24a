"""Command lines that several tests share, and a real process to run one in."""

import re
import subprocess
import sys

PETALS = "data/petals.txt -U data/petals-between.txt"
KINDS = [
    f"{PETALS} --universum-cost 1",
    f"{PETALS} -t rbf --scale standard --probability --class-weight 1=2",
    f"{PETALS} -t poly --model svorm --three-way",
    f"{PETALS} --hard-margin --make-universum mean --universum-size 9",
    "data/iris.txt --model ksvcr -t rbf --vote tube",
    "data/iris.txt --model svorm --thresholds all --scale range",
]
COMMAND = [sys.executable, "-m", "usvm_cli"]


def start(line, **options):
    return subprocess.Popen(
        [*COMMAND, *line.split()],
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **options,
    )


def complaints(stderr):
    """Without the lines of progress that a busy machine adds."""
    return re.sub(r"(?m)^[\w ,-]+: \d+% after [\d,]+ s\n", "", stderr)
