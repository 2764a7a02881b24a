"""The manual and the examples do what they show."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from references import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "data/README.md"]


def blocks(page, language):
    return "\n".join(re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, language) for page in PAGES for language in ("sh", "python") if blocks(page, language)],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_examples_run(usvm, page, language):
    script = blocks(page, language).replace("uv run --no-dev ", "")
    if "svm-predict" in script and not shutil.which("svm-predict"):
        pytest.skip("svm-predict is not installed")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    runner = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
    run = subprocess.run(
        [*runner, script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def test_the_generated_pages_are_current():
    for name, make in runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == make(), "run python docs/generate.py"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.parametrize("model", ["svm", "usvm", "ksvcr", "svorm", "svr", "one-class"])
def test_each_models_example_settings_train_it(usvm, model):
    assert (
        f'"model": "{model}"'
        in usvm(["train", "--json", "--config", str(ROOT / f"configs/{model}.yaml")]).stdout
    )


def test_the_example_data_are_what_their_script_writes(usvm):
    for path in Path("data").glob("*.[tc][xs][tv]"):
        path.unlink()
    runpy.run_path("data/make.py", run_name="__main__")
    for path in ROOT.glob("data/*.[tc][xs][tv]"):
        assert Path("data", path.name).read_text() == path.read_text()
