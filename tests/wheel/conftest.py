import os
import shutil
import zipfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def wheel():
    return Path(os.environ["TEST_WHEEL"])


@pytest.fixture(scope="session")
def unpacked(wheel, tmp_path_factory):
    directory = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory)
    return directory


@pytest.fixture(scope="session")
def binary(unpacked):
    [path] = unpacked.glob("*.data/scripts/semula")
    return path


@pytest.fixture
def project(wheel, tmp_path):
    """A directory outside the checkout, with the wheel and the README's example."""
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "examples")
    shutil.copy(wheel, tmp_path)
    return tmp_path
