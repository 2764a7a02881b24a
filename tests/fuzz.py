"""Feed one parser damaged input for a while: python tests/fuzz.py data|yaml|model SECONDS

Anything but a result or usvm's own error is printed, and the exit status is then 1.
"""

import bz2
import contextlib
import gzip
import lzma
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from usvm_cli.cli import usvm
from usvm_cli.errors import UsvmError
from usvm_cli.files import config, libsvm, model_reader, predictions
from usvm_cli.model.prediction import Predictor
from usvm_cli.settings import Requested

ROOT = Path(__file__).resolve().parent.parent
WORDS = [
    *b"0 -1 1 2 .5 1e999 1e308 -1e308 1e-320 nan null true [] {} 9223372036854775808".split(),
    *b'4294967296 qid:1 "" "auto" "svorm" "rbf" "poly" "linear" &a *a !!binary ? --- <<:'.split(),
    *rb"~ | > : , # + - . e = [ ] { } ' \ \x00 \U99999999 %YAML".split(),
    *b'\x00 \xff \xef\xbb\xbf \xc2\xa0 \xd9\xa1 \x1c " \n \r \t \f'.split(b" "),
    b" ",
    b"9" * 5000,
]
MODELS = [
    "petals.txt -t rbf --scale standard --probability",
    "petals.txt -U petals-between.txt --model svorm --three-way -t poly",
    "petals.txt --hard-margin",
    "iris.txt --model ksvcr --vote tube --universum-cost 9 -c 9",
    "iris.txt --model svorm --class-weight 1=2",
]


def damaged(text, chance):
    pieces = re.findall(rb'"[^"]*"|[\w.+-]+|.', text, re.DOTALL)
    for _ in range(chance.choice([1, 1, 1, 2, 3, 8])):
        place = chance.randrange(len(pieces) + 1)
        new = chance.choice(
            [chance.choice(WORDS), chance.choice(pieces or [b""]), chance.randbytes(1), b""]
        )
        pieces[place : place + chance.choice([0, 1, 1, 1, 2])] = [new]
    return b"".join(pieces)


def seeds(parser, folder):
    if parser == "data":
        return [b"1 1:0.5 2:2\n-1 qid:3 1:-5 30:1e-3 # c\n2:3\n+1\n", b"1.5 0:1 9000000000:.5\r\n"]
    if parser == "yaml":
        return [path.read_bytes() for path in ROOT.glob("configs/*.yaml")] + [
            b"class_weight: {1: 2}\nuniversum:\n- a\n- b\n"
        ]
    with contextlib.chdir(ROOT / "data"):
        for place, line in enumerate(MODELS):
            usvm.main(
                ["train", *line.split(), "-q", "-o", f"{folder}/{place}.json"],
                standalone_mode=False,
            )
    return [path.read_bytes() for path in Path(folder).glob("*.json")]


def main(parser, seconds):
    rows = libsvm.read(str(ROOT / "data/iris.txt"))

    def load_and_predict(path):
        model = model_reader.read(path)
        form = predictions.PredictionFormatter(model, ["scores"], False, None)
        form.text(Predictor(model).decide(rows), None)

    read = {
        "data": libsvm.read,
        "yaml": lambda path: Requested.of(config.read(path)).outline,
        "model": load_and_predict,
    }[parser]
    chance, outcomes, end = random.Random(0), Counter(), time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory() as folder:
        texts = seeds(parser, folder)
        warnings.simplefilter("error")
        while time.monotonic() < end:
            text, path = damaged(chance.choice(texts), chance), Path(folder, "input")
            if chance.random() < 0.02:
                suffix, module = chance.choice([(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
                text, path = damaged(module.compress(text), chance), path.with_suffix(suffix)
            path.write_bytes(text)
            try:
                read(str(path))
                outcome = "read"
            except UsvmError:
                outcome = "refused"
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                outcome = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
                if outcome not in outcomes:
                    print(outcome, error, text[:300], flush=True)
            outcomes[outcome] += 1
    print(f"{parser}: {outcomes.total():,} inputs: {dict(outcomes)}")
    return bool(outcomes.keys() - {"read", "refused"})


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
