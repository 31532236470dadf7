import pytest

from tests.models.endpoint import llm_endpoint
from tests.pipeline.projects import context_in


@pytest.fixture
def llm(monkeypatch, tmp_path):
    """A loopback endpoint that the environment names, with a store of its own."""
    with llm_endpoint() as server:
        for name, value in {**server.environment, "DAV_DATA_DIR": str(tmp_path / "data")}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("DAV_DATABASE_URL", raising=False)
        yield server


@pytest.fixture
def context(tmp_path):
    return context_in(tmp_path)
