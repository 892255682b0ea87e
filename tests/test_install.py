"""The package as users install it: outside the checkout, with no symlink and no write access."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.sweep.running import read

ROOT = Path(__file__).parents[1]
FOLDERS = ("core", "sweep", "cluster", "conf")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, since a build writes into its tree."""
    copy = tmp_path_factory.mktemp("source")
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info", ".*")
    for folder in (*FOLDERS, "src"):
        shutil.copytree(ROOT / folder, copy / folder, symlinks=True, ignore=litter)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(source, folder / "tree", symlinks=True)
    build = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
    run(sys.executable, "-c", build, folder, cwd=folder / "tree")
    return next(folder.glob("*.whl"))


def test_the_wheel_has_every_file_under_one_name(wheel, source):
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (path for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file())
    expected = {"__init__.py", "py.typed", *(str(path.relative_to(source)) for path in files)}
    assert names == {f"broodswarm/{name}" for name in expected}


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_a_dry_run_from_a_read_only_install(way, wheel, source, offline, tmp_path):
    requirement = wheel
    if way == "git":
        author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
        for words in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
            run("git", *words, cwd=source)
        requirement = f"broodswarm @ git+{source.as_uri()}"
    venv, uv = tmp_path / "venv", Path(sys.executable).with_name("uv")
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(uv, "pip", "install", "--python", venv / "bin/python", requirement, cwd=tmp_path)

    # Root ignores permissions, so the folder is mounted read-only, in the command's own namespace.
    script = 'mount --bind -o ro "$0" "$0" && ! touch "$0/x" && "$0/bin/broodswarm" sweep experiment=dry_run'
    done = offline("bash", "-c", script, venv, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    trials = read(tmp_path / "results" / "dry_run")
    assert set(trials["algorithm"]) == {"ga", "pso", "bs", "pdgp"} and len(trials) == 44
