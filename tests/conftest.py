import os
from pathlib import Path

import pytest
import support
from hypothesis import HealthCheck, settings

from fastload import _core
from fastload.libraries import _pillow, _tifffile

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Real photos and format test files, which are not part of the project."""
    folder = Path(os.environ.get("FASTLOAD_DATA", support.ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}: set FASTLOAD_DATA")
    return folder


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """The paths of 24 different JPEGs of unequal sizes."""
    folder = tmp_path_factory.mktemp("photos")
    paths = [str(folder / f"{i:02}.jpg") for i in range(24)]
    for i, path in enumerate(paths):
        support.photo(80 + 3 * i, 120 - 2 * i, seed=i).save(path, quality=90)
    return paths


@pytest.fixture(params=_core.usable_kernels())
def each_build(request):
    before = _core.kernels_in_use()
    _core.use_kernels(request.param)
    yield request.param
    _core.use_kernels(before)


@pytest.fixture
def natively(monkeypatch):
    def refuse(*arguments):
        raise AssertionError("the file went to Python")

    monkeypatch.setattr(_pillow, "decode", refuse)
    monkeypatch.setattr(_tifffile, "decode_part", refuse)
