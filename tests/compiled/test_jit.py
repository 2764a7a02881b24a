"""Numba's cache saves time, and is never needed."""

import os
import resource
from pathlib import Path

from commands import complaints, start


def test_two_runs_share_an_empty_numba_cache_and_an_output(usvm):
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    runs = [
        start(f"train data/digits.txt --solver coordinate -c {cost}", env=environment)
        for cost in (1e-4, 1e-3)
    ]
    assert [(complaints(run.communicate()[1]), run.returncode) for run in runs] == [("", 0)] * 2
    usvm("dual-check data/digits.txt --model-file model.json")
    again = start("train data/digits.txt --solver coordinate", env=environment)
    assert (complaints(again.communicate()[1]), again.returncode) == ("", 0)


def test_training_needs_no_writable_numba_cache(usvm):
    # This locator finds a folder only inside IPython.
    run = start(
        "train data/digits.txt --solver coordinate",
        env=os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"},
    )
    assert (complaints(run.communicate()[1]), run.returncode) == ("", 0)


def test_a_numba_cache_that_is_damaged_or_has_no_room_only_costs_time(usvm):
    def train(**options):
        run = start(
            "train data/digits.txt --solver coordinate -o /dev/null",
            env=os.environ | {"NUMBA_CACHE_DIR": "cache"},
            **options,
        )
        assert (complaints(run.communicate()[1]), run.returncode) == ("", 0)

    train(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    train()
    for suffix in ("nbc", "nbi"):
        (path,) = Path("cache").rglob(f"*.{suffix}")
        os.truncate(path, 100)
        train()
        assert path.stat().st_size > 100
