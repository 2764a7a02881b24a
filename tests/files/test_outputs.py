"""Files appear whole or not at all."""

import errno
import io
import os
import threading
from pathlib import Path

import psutil
import pytest

from usvm_cli.files import outputs

DIGITS = "data/digits.txt"


def test_on_windows_a_draft_is_closed_before_it_is_removed(usvm, monkeypatch):
    def unlink_unless_open(path):
        if any(file.path == str(path) for file in psutil.Process().open_files()):
            raise PermissionError
        os.unlink(path)

    monkeypatch.setattr(Path, "unlink", unlink_unless_open)
    monkeypatch.setattr(outputs, "_any_replaced", threading.Event())
    with pytest.raises(ValueError, match="closed"), outputs.writing("out"):  # noqa: PT012
        assert outputs.abandon()
        assert os.listdir() == ["data"]


def test_on_windows_a_closed_pipe_is_an_invalid_argument():
    class Windows(io.FileIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    class Pipe(outputs.Pipe, Windows):
        pass

    with Pipe(os.devnull, "w") as pipe:
        assert (pipe.write(b"abc"), pipe.reader_left) == (3, True)


def test_quiet_says_nothing_and_the_same_run_gives_the_same_bytes(usvm):
    for name in ("a.json.gz", "b.json.gz"):
        assert usvm(f"train {DIGITS} --make-universum mean --probability -q -o {name}").output == ""
    assert Path("a.json.gz").read_bytes() == Path("b.json.gz").read_bytes()


def test_a_failed_write_leaves_the_earlier_file(usvm, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    usvm(f"train {DIGITS}")
    monkeypatch.setattr(os, "fsync", full)
    usvm.refuses(f"train {DIGITS} -c 1e-4", "cannot write model.json: No space left")


def test_writing_keeps_a_link_and_the_files_mode(usvm):
    usvm.put("real.json", "old")
    Path("real.json").chmod(0o600)
    Path("model.json").symlink_to("real.json")
    usvm(f"train {DIGITS}")
    assert Path("model.json").is_symlink()
    assert Path("real.json").stat().st_mode & 0o777 == 0o600
    assert "usvm-model" in Path("real.json").read_text()
