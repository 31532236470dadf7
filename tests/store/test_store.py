import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from label_studio_dav.errors import DavError
from label_studio_dav.settings import Environment
from label_studio_dav.store import Store
from label_studio_dav.store.jobs import JobKey
from label_studio_dav.store.tables import metadata
from tests.pipeline.projects import BORN, task


def test_the_migrations_give_the_tables(store):
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_store_from_a_later_release_is_refused(store, url):
    with store.database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = 'later'"))
    with pytest.raises(DavError, match="later release"):
        Store(url)


def test_all_who_start_together_get_one_secret_and_one_lease(url):
    def start(owner):
        store = Store(url)
        store.request([(1, "tasks")])
        return store.secret("backend"), bool(store.jobs.take(JobKey(1), str(owner)))

    with ThreadPoolExecutor(4) as pool:
        secrets, leases = zip(*pool.map(start, range(4)), strict=True)
    assert (len(set(secrets)), sum(leases)) == (1, 1)


def test_any_task_data_comes_back_as_it_went_in(store):
    odd = task(2**40, data={"text": "\0 \ud800 ' ; é", "big": 10**30})
    store.project(1).tasks.save([odd], dirty=True)
    assert store.project(1).tasks.dirty() == [odd]
    assert store.project(2).tasks.dirty() == []


def test_a_decision_does_not_pass_to_a_task_that_reuses_the_id(store):
    project = store.project(1)
    project.tasks.save([task(1)], dirty=True)
    project.reviews.decide(1, BORN, {"label": "cat"}, {})
    project.tasks.save([task(1, created_at="2026-06-01T00:00:00Z")], dirty=True)
    assert project.reviews.decisions() == {}
    project.clear()
    project.tasks.save([task(1)], dirty=True)
    assert project.reviews.decisions()[1].answers == {"label": "cat"}


def test_the_sqlite_file_is_private(tmp_path):
    folder = tmp_path / "odd ?%20 name"
    Store.from_environment(Environment(data_dir=folder, database_url=None)).secret("backend")
    assert (folder / "store.sqlite3").stat().st_size > 0
    assert all(file.stat().st_mode & 0o077 == 0 for file in folder.iterdir())


def test_a_database_that_does_not_answer_is_named_without_its_password():
    from label_studio_dav.local.processes import free_port

    with pytest.raises(DavError, match="cannot be used") as raised:
        Store(f"postgresql://dav:hunter2@127.0.0.1:{free_port()}/dav")
    assert "hunter2" not in str(raised.value)


def test_a_file_comes_back_whole_until_it_is_replaced_or_the_project_is_cleared(store):
    def read(key):
        store.project(1).downloads.copy(key, stream := io.BytesIO())
        return stream.getvalue()

    body = bytes(range(251)) * 10_000
    first = store.project(1).downloads.save(io.BytesIO(body))
    second = store.project(1).downloads.save(io.BytesIO(b"second"), keep=[first])
    assert read(first) == body
    store.project(1).downloads.save(io.BytesIO(b"third"), keep=[second])
    assert (read(first), read(second)) == (b"", b"second")
    store.project(1).clear()
    assert read(second) == b""
