"""What only a real process shows: imports, pipes, signals and limits."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from commands import COMMAND, complaints, start
from references import ranks, two_classes

from usvm_cli.cli import report
from usvm_cli.runtime import memory


def imported(line):
    errors = start(line, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).communicate()[1]
    return {entry.split("|")[-1].strip() for entry in errors.splitlines()}


def test_commands_import_no_more_than_they_need(usvm):
    assert not imported("train --help") & {"numpy", "scipy", "numba"}
    for line in (
        "train data/digits.txt -t rbf -U data/blanks.txt --universum-cost 1",
        "predict model.json data/digits.txt",
    ):
        modules = imported(line)
        assert "numpy" in modules
        assert not modules & {"numba", "sklearn", "matplotlib"}


def test_standard_streams_chain_and_json_stays_clean(usvm):
    with open("data/digits.txt") as rows:
        model, summary = start("train - -o -", stdin=rows).communicate()
    assert "certified" in summary
    printed, errors = start("predict - data/digits.txt --json", stdin=subprocess.PIPE).communicate(
        model
    )
    assert (json.loads(printed)["accuracy"], complaints(errors)) == (1, "")


@pytest.mark.parametrize(("gate", "status"), [("", 0), ("--min-accuracy 0.9", 1)])
def test_a_closed_pipe_is_quiet_and_opens_no_gate(usvm, gate, status):
    usvm.put("x", "1 1:1 / -1 1:-1")
    usvm.put("t", "1 1:-1\n" * 200_000)
    usvm("train x")
    with start(f"predict model.json t -q {gate}") as process:
        assert process.stdout.readline() == "-1\n"
        process.stdout.close()
        assert process.wait() == status
        assert bool(process.stderr.read()) == bool(gate)


@pytest.mark.parametrize("options", ["-t rbf -c 1e5", "-t rbf --solver clarabel"])
def test_ctrl_c_exits_130_and_leaves_the_old_model(usvm, options):
    X, y, _ = two_classes(0, rows=4000)
    usvm.write("x", X, np.random.default_rng(0).permutation(y))
    usvm.put("model.json", "old")
    process = start(f"train x {options}")
    watched = psutil.Process(process.pid)
    while sum(watched.cpu_times()[:2]) < 2 and not watched.children():
        time.sleep(0.05)
    children = watched.children()
    process.send_signal(signal.SIGINT)
    printed, errors = process.communicate(timeout=60)
    assert (printed, complaints(errors)) == ("", "")
    assert process.returncode == 130
    assert sorted(os.listdir()) == ["data", "model.json", "x"]
    assert Path("model.json").read_text() == "old"
    assert all(
        child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 2)[1]
    )


def test_under_a_memory_cap_the_size_needed_is_named(usvm):
    usvm.write("x", *two_classes(0, rows=9000, features=1)[:2])
    run = start(
        "train x -t rbf --solver osqp",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)),
    )
    assert "6.0 GB of memory, and this process may use 2.0 GB" in run.communicate()[1]
    assert run.returncode == 2


def test_a_missing_extra_says_what_to_install(usvm):
    hide = (
        "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'matplotlib', 'distributed'])); "
    )
    main = "from usvm_cli.cli.process import main; main()"
    for code, line, extra in [
        ("from usvm_cli import USVM", "", "sklearn"),
        (main, "plot m x -o a.png", "plot"),
        (main, "tune x --scheduler a:1", "dask"),
    ]:
        run = subprocess.run(
            [sys.executable, "-c", hide + code, *line.split()], capture_output=True, text=True
        )
        assert f'pip install ".[{extra}]"' in run.stderr


def test_hasattr_is_false_without_the_extra():
    code = (
        "import sys; sys.modules['sklearn'] = None; import usvm_cli as u; print(hasattr(u, 'SVR'))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_shell_completion():
    asked = {
        "_USVM_COMPLETE": "bash_complete",
        "COMP_WORDS": "usvm train --kernel r",
        "COMP_CWORD": "3",
    }
    assert start("", env=os.environ | asked).communicate()[0] == "plain,rbf\n"


def test_redirected_files_are_not_destroyed(usvm):
    usvm.put("log", "keep\n")
    usvm("train data/digits.txt")
    command = " ".join(COMMAND)
    assert subprocess.call(f"{command} train - -o data/iris.txt < data/iris.txt", shell=True) == 2
    subprocess.check_call(
        f"{command} predict model.json data/digits.txt -o /dev/stdout >> log", shell=True
    )
    assert Path("log").read_text().split()[:2] == ["keep", "8"]


def shell(line):
    """The status of the first command of a pipeline, and what was printed."""
    script = f"{' '.join(COMMAND)} {line}; exit ${{PIPESTATUS[0]}}"
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("predict model.json t --min-accuracy 0.1 2>&1 | head -1", 0),
        ("predict model.json t --min-accuracy 0.1 -o /dev/stdout | head -1", 0),
        ("predict model.json t --min-accuracy 0.9 2>&1 | head -1", 1),
        ("train data/digits-test.txt -t rbf -g 9 -o - | head -c 1", 0),
        ("train absent 2>&1 | true", 2),
        ("train --nonsense 2>&1 | true", 2),
        ("--help | true", 0),
    ],
)
def test_a_reader_who_leaves_does_not_change_the_status(usvm, line, status):
    usvm.put("x", "1 1:1 / -1 1:-1")
    usvm.put("t", "1 1:-1\n1 1:1\n" * 100_000)
    usvm("train x")
    assert shell(line).returncode == status


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")
@pytest.mark.parametrize("line", ["train data/iris.txt", "tune data/iris.txt -c 1 --plot a.png"])
def test_no_file_changes_when_the_summary_cannot_be_written(usvm, line):
    usvm.put("model.json", "old")
    assert shell(f"{line} > /dev/full").returncode == 2
    assert sorted(os.listdir()) == ["data", "model.json"]
    assert Path("model.json").read_text() == "old"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_leaves_no_draft(usvm, number):
    usvm("train data/iris.txt")
    process = start(
        "predict model.json - -o out",
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    seen = 0
    while seen < 5:  # the check for a writable folder makes a brief draft too
        seen = seen + 1 if list(Path().glob(".*.part")) else 0
        time.sleep(0.02)
    process.send_signal(number)
    assert process.wait() == 128 + number
    assert sorted(os.listdir()) == ["data", "model.json"]


def test_status_1_is_for_a_failed_check_alone(usvm):
    run = start(
        "train data/digits.txt --solver coordinate", env=os.environ | {"NUMBA_DISABLE_JIT": "1"}
    )
    assert "NUMBA_DISABLE_JIT" in run.communicate()[1]
    assert run.returncode == 2
    broken = "import sys; sys.modules['numba'] = None; import usvm_cli.__main__"
    words = ["train", "data/digits.txt", "--solver", "coordinate"]
    run = subprocess.run([sys.executable, "-c", broken, *words], capture_output=True, text=True)
    assert (run.returncode, len(complaints(run.stderr).splitlines())) == (70, 1)


def test_machines_that_will_not_fit_are_refused_after_the_first_few(usvm, monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: 2**24)
    usvm.write("x", *ranks(0, rows=1500, count=60))
    usvm.refuses("train x --model ksvcr -t rbf", "1,770 machines", "MB of memory")


def test_long_work_writes_a_line_now_and_then_to_a_log(usvm, monkeypatch):
    line = "train data/numerals.txt -t rbf"
    assert not usvm(line).stderr
    monkeypatch.setattr(report, "_LONG_WORK", 0)
    monkeypatch.setattr(report, "_FIRST_LINE", 0)
    assert re.fullmatch(r"(\w+: \d+% after \d+ s\n){1,20}", usvm(line).stderr)
    assert not usvm(f"{line} -q").stderr
