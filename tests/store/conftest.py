import pytest

from label_studio_dav.store import Store


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    return f"sqlite:///{tmp_path}/store" if request.param == "sqlite" else request.getfixturevalue("new_database")()


@pytest.fixture
def store(url):
    return Store(url)
