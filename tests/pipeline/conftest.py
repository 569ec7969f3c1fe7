import pytest
from headless import NAMES, Browser, find_browser


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not find_browser():
        pytest.skip(f"none of {', '.join(NAMES)} is on PATH")
    running = Browser(tmp_path_factory.mktemp("profile"))
    yield running
    running.close()
