import gc
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pets
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from references import ROOT

from usvm_cli.cli import report
from usvm_cli.cli import usvm as commands

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# With so many libraries loaded, each search for garbage is slow.
gc.set_threshold(200_000)


class Shell:
    """Runs commands in this process, in an empty folder with a copy of data/."""

    def __call__(self, line, status=0):
        words = line.split() if isinstance(line, str) else line
        result = CliRunner().invoke(commands, words, catch_exceptions=False, prog_name="usvm")
        assert status in (None, result.exit_code), result.output
        return result

    def json(self, line, status=0):
        return json.loads(self(f"{line} --json", status).stdout)

    def refuses(self, line, *phrases, status=2):
        before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
        message = self(line, status).stderr
        for phrase in phrases:
            assert phrase in message
        assert before == {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    def remedies(self, line):
        """The flags that a refusal names, each with its value."""
        message = self(line, 2).stderr
        return [shlex.split(flag) for flag in re.findall(r"--[a-z-]+ (?:'[^']*'|\S+)", message)]

    def scores(self, data, model="model.json", column="--scores"):
        lines = self(f"predict {model} {data} {column}").stdout.splitlines()
        return np.array([line.split()[1:] for line in lines], dtype=float).squeeze()

    def labels(self, data, model="model.json"):
        return self(f"predict {model} {data}").stdout.split()

    @staticmethod
    def model(path="model.json"):
        return json.loads(Path(path).read_text())

    @staticmethod
    def put(name, text):
        """' / ' parts the lines."""
        Path(name).write_bytes(
            text if isinstance(text, bytes) else text.replace(" / ", "\n").encode()
        )

    @staticmethod
    def write(name, X, y=None):
        labels = np.zeros(len(X)) if y is None else y
        lines = (
            " ".join([f"{label:g}", *(f"{j}:{value!r}" for j, value in enumerate(row, 1) if value)])
            for label, row in zip(labels, np.asarray(X).tolist(), strict=True)
        )
        Path(name).write_text("\n".join(lines) + "\n")

    @staticmethod
    def edit(change, source="model.json", target="edited.json"):
        model = json.loads(Path(source).read_text())
        change(model)
        Path(target).write_text(json.dumps(model))


@pytest.fixture
def usvm(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "_FIRST_LINE", np.inf)  # or a busy machine would add to stderr
    return Shell()


@pytest.fixture
def frame(usvm):
    """The table of pets, which is saved as x.csv."""
    pets.drawn().to_csv("x.csv", index=False)
    return pd.read_csv("x.csv")
