"""Set the project up in .venv, with nothing but Python, and run something there.

python run.py start [OPTIONS]   a Label Studio and the backend for real use, whose data is kept
python run.py demo [OPTIONS]    a Label Studio, the backend and a simulated team
python run.py test [OPTIONS]    the tests; the options go to pytest
python run.py lint              ruff, mypy and import-linter
python run.py COMMAND ...       any other command of label-studio-dav, such as serve
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")
LOCK = ROOT / "requirements.lock"
LINTERS = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]


def succeeds(*command: str) -> bool:
    """Run a command in the checkout."""
    return subprocess.call(command, cwd=ROOT) == 0


def set_up() -> None:
    """Install the locked packages and the project, unless .venv has exactly those already."""
    stamp = VENV / "installed"
    recipe = [ROOT / name for name in (".python-version", "pyproject.toml", LOCK.name)]
    wanted = hashlib.sha256(bytes(ROOT) + b"".join(file.read_bytes() for file in recipe)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing the project and its dependencies in {VENV}", file=sys.stderr)
    if not install():
        sys.exit("The installation failed. The lines above say why.")
    stamp.write_text(wanted)


def install() -> bool:
    """Through uv, which finds the Python of .python-version, or downloads it."""
    release = next(line for line in LOCK.read_text().splitlines() if line.startswith("uv=="))
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=os.name != "nt")
        python = str(Path(folder, PROGRAMS.name, "python"))
        if subprocess.call([python, "-m", "ensurepip"], stdout=subprocess.DEVNULL):
            sys.exit("This Python cannot install pip. On Debian and Ubuntu, install the package python3-venv.")
        uv = (python, "-m", "uv", "--quiet")
        return (
            succeeds(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", release)
            and succeeds(*uv, "venv", "--clear", str(VENV))
            and succeeds(*uv, "pip", "install", "--python", PYTHON, "-r", LOCK.name, "-e", ".")
        )


def become(*command: str) -> None:
    """Hand this process over to a command, so that signals and the exit code are its own."""
    if os.name != "nt":
        os.execv(command[0], command)
    child = subprocess.Popen(command)
    try:
        sys.exit(child.wait())
    except KeyboardInterrupt:  # the child has had it too, and is cleaning up
        sys.exit(child.wait())


def main(arguments: list[str]) -> None:
    """Do what the arguments ask."""
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return
    set_up()
    if arguments[0] == "lint":
        passed = [succeeds(str(PROGRAMS / program), *options) for program, *options in LINTERS]
        sys.exit(0 if all(passed) else 1)
    if arguments[0] == "test":
        os.chdir(ROOT)
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes compiles the libraries
        become(PYTHON, "-m", "pytest", "-n", "3", "--dist", "loadfile", "--no-loadscope-reorder", *arguments[1:])
    become(PYTHON, "-m", "label_studio_dav", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
