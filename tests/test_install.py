"""The package works as users install it, away from the checkout. Dependencies come from the running environment."""

import csv
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files_of(folder):
    return {p.relative_to(folder) for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts}


def wheel(folder):
    run(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", folder, ROOT)  # by way of the sdist
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not shutil.which("git"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("git is not installed")
    shutil.copytree(ROOT / "backend", folder / "backend")
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=0"]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    for step in ["init"], ["add", "."], ["commit", "-m", "Copy"]:
        run(*git, *step, env=clean)
    return f"label-studio-dav @ git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_command_aggregates_a_file(tmp_path, source):
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    paths = sysconfig.get_paths("venv", {"base": str(environment), "platbase": str(environment)})
    scripts, packages = Path(paths["scripts"]), Path(paths["purelib"])
    run(find_uv_bin(), "pip", "install", "--no-deps", "--python", environment, source(tmp_path / "source"))
    # A folder on the path lends its packages but not its .pth files, so the checkout stays out of reach.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    outside = {"cwd": tmp_path, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}

    found = run(scripts / "python", "-c", "import label_studio_dav; print(label_studio_dav.__file__)", **outside)
    assert Path(found.strip()).is_relative_to(packages)
    assert files_of(packages / "label_studio_dav") == files_of(ROOT / "backend" / "label_studio_dav")

    (tmp_path / "votes.csv").write_text("task,ann,bob,cy\n1,cat,cat,dog\n2,dog,dog,dog\n")
    run(scripts / "label-studio-dav", "aggregate", "votes.csv", "--output", "labels.csv", **outside)
    with (tmp_path / "labels.csv").open() as labels:
        assert [row["label"] for row in csv.DictReader(labels)] == ["cat", "dog"]
