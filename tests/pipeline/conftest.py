import pytest

from tests.pipeline.projects import context_in


@pytest.fixture
def context(tmp_path):
    return context_in(tmp_path)
