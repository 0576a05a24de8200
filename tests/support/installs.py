"""Builds and installs the gateway as its users do."""

import subprocess
import sys
from pathlib import Path

from tests.support.programs import REPOSITORY

NAME = "jaeger-ai-gateway"
_BIN = Path(sys.executable).parent


def _output_of(*command):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def build_executable(folder):
    return Path(_output_of(REPOSITORY / "packaging/build-binary", _BIN, folder))


def build_deb(folder):
    """Packs the executable that is in the folder."""
    return Path(_output_of(REPOSITORY / "packaging/build-deb", _BIN, folder))


def build_wheel(folder):
    _output_of(_BIN / "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def pip_install(source, venv):
    """Returns the command. A venv that exists keeps its libraries, which are the locked versions."""
    if not venv.exists():
        _output_of(sys.executable, "-m", "venv", venv)
    _output_of(venv / "bin/pip", "uninstall", "--yes", NAME)
    _output_of(venv / "bin/pip", "install", "--constraint", REPOSITORY / "requirements.lock", source)
    return venv / "bin" / NAME
