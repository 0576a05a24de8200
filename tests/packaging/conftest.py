import os
import shutil

import pytest

from tests.support.installs import NAME, build_deb, build_executable
from tests.support.programs import system_program


@pytest.fixture(scope="session")
def executable(tmp_path_factory):
    """Built once a run, which takes a minute. GATEWAY_EXECUTABLE names one that is built already."""
    folder = tmp_path_factory.mktemp("dist")
    if built := os.environ.get("GATEWAY_EXECUTABLE"):
        return shutil.copy(built, folder / NAME)
    system_program("strip", "binutils")
    return build_executable(folder)


@pytest.fixture(scope="session")
def deb(request):
    system_program("dpkg-deb", "dpkg")
    system_program("scdoc")
    return build_deb(request.getfixturevalue("executable").parent)
