"""Fixtures that every suite shares."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.service.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep tests away from the user's own slipmap, and from any cloud."""
    scratch = tempfile.TemporaryDirectory(prefix="slipmap-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(scratch.cleanup)
    for name in list(os.environ):
        if name.startswith(("SLIPMAP_", "AWS_")) and not name.startswith("SLIPMAP_TEST_"):
            del os.environ[name]
    os.environ |= {
        "SLIPMAP_DATA_DIR": f"{scratch.name}/data",
        "SLIPMAP_CACHE_DIR": f"{scratch.name}/cache",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CPL_AWS_AUTODETECT_EC2": "NO",
    }


def require(present, reason):
    """Skip a test that lacks something from outside the project. CI must have it all."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public study areas, which is not distributed with slipmap."""
    folder = os.environ.get("SLIPMAP_TEST_DATA", "")
    require(folder and Path(folder).is_dir(), "SLIPMAP_TEST_DATA names no folder of study areas")
    return Path(folder).resolve()
