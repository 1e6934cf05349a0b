import os
from pathlib import Path

import pytest
from hypothesis import settings

from motionchain import Controller
from motionchain_bench.serving import server_process

os.environ.setdefault("OMP_NUM_THREADS", "1")  # test files run side by side

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def controller():
    return Controller.load()


@pytest.fixture(scope="session")
def server():
    """The address of a real `motionchain serve`."""
    with server_process("--characters", "100") as address:
        yield address


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "mocap").is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return folder


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if a test is skipped, unless for a GPU")


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        return
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    if session.config.getoption("--no-skips") and any("GPU" not in str(report.longrepr) for report in skipped):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
