"""docker-compose.yml without Docker: its commands, environments and health checks, as processes on loopback."""

import os
import re
import secrets
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import yaml
from dotenv import dotenv_values

from label_studio_dav.local.label_studio import LocalStudio
from label_studio_dav.local.processes import free_port
from tests.conftest import require
from tests.live.harness import Site, eventually, planted, running

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]
VARIABLE = re.compile(r"\$\{(\w+):([?-])([^}]*)\}")


def aliases(name):
    return SERVICES[name].get("networks", {}).get("default", {}).get("aliases", [])


def test_every_secret_must_be_given():
    example, uses = dotenv_values(ROOT / ".env.example"), VARIABLE.findall(TEXT)
    assert len(uses) == TEXT.count("$")
    assert example == {name: "" for name, rule, _ in uses if rule == "?"}
    assert {name for name, rule, _ in uses if rule == "-"} == {"LABEL_STUDIO_HOST"}
    for service in SERVICES.values():
        for name, value in service["environment"].items():
            if re.search("PASSWORD|USER_TOKEN|API_KEY|AUTH|DATABASE_URL|REDIS_URL", name):
                assert ":?" in value, name


def test_services_are_unprivileged_checked_and_on_loopback():
    image_user = re.findall(r"^USER (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[-1]
    for service in SERVICES.values():
        assert (image_user if "build" in service else service["user"]) not in ("0", "root")
        assert service["healthcheck"]["test"][0] == "CMD"
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"label-studio": ["127.0.0.1:8080:8080"], "backend": ["127.0.0.1:9090:9090"]}


def test_label_studio_accepts_the_backends_address():
    environment = SERVICES["label-studio"]["environment"]
    assert environment["ML_BLOCK_LOCAL_IP"] == environment["SSRF_PROTECTION_ENABLED"] == "false"
    assert "." in aliases("backend")[0]


def test_the_builder_is_sent_what_the_dockerfile_copies_and_no_more():
    copies = [shlex.split(line) for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("COPY")]
    sources = {source for words in copies if not words[1].startswith("--from") for source in words[1:-1]}
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert sources == {rule[1:] for rule in rules if rule.startswith("!")}
    assert all((ROOT / source).exists() for source in sources)


class Stack:
    """The file with its variables filled in, and every host and port of its network moved to loopback."""

    def __init__(self, folder, postgres_port):
        self.folder = folder
        self.given = {name: secrets.token_hex(20) for name in dotenv_values(ROOT / ".env.example")}
        self.given["LABEL_STUDIO_USERNAME"] = "lead@example.com"
        self.ports = {"5432": postgres_port, "6379": free_port(), "8080": free_port(), "9090": free_port()}

    def local(self, text):
        hosts = [*SERVICES, *aliases("backend"), *aliases("label-studio"), "0.0.0.0"]
        text = re.sub(rf"(?<![\w.-])({'|'.join(map(re.escape, hosts))})(?=:\d|$)", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda found: str(self.ports[found[1]]), text)
        return VARIABLE.sub(lambda found: self.given[found[1]] if found[2] == "?" else found[3], text)

    def environment(self, name):
        return {key: self.local(value) for key, value in SERVICES[name]["environment"].items()}

    def options(self, name):
        """Like a container, a process inherits nothing but where its programs are."""
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        bare = {"PATH": path, "HOME": str(self.folder), "OMP_NUM_THREADS": "1"}
        return {"cwd": self.folder, "env": bare | self.environment(name)}

    def run(self, name, *command):
        words = [self.local(str(word)) if n else word for n, word in enumerate(command)]
        return subprocess.run(words, capture_output=True, text=True, **self.options(name))

    def is_healthy(self, name):
        return self.run(name, *SERVICES[name]["healthcheck"]["test"][1:]).returncode == 0

    def up(self, name, *more):
        command = [word if word == name else self.local(word) for word in SERVICES[name]["command"]]
        log = self.folder / f"{name}.log"
        return running([*command, *more], log, lambda: self.is_healthy(name), **self.options(name))


def test_the_stack_does_the_main_job(studio_python, new_database, tmp_path):
    require("redis-server")
    with psycopg.connect(new_database(), autocommit=True) as server, ExitStack() as started:
        # What the PostgreSQL image does on its first start.
        stack, postgres = Stack(tmp_path, server.info.port), SERVICES["postgres"]
        assert postgres["environment"]["POSTGRES_USER"] == server.info.user
        server.execute(f"CREATE DATABASE {postgres['environment']['POSTGRES_DB']}")
        for config in postgres["configs"]:
            server.execute(yaml.safe_load(TEXT)["configs"][config["source"]]["content"])

        assert not stack.is_healthy("worker")
        started.enter_context(stack.up("redis", "--bind", "127.0.0.1"))
        started.enter_context(stack.up("backend"))
        started.enter_context(stack.up("worker"))
        settings = stack.environment("label-studio")
        studio = started.enter_context(LocalStudio(studio_python, tmp_path / "studio", stack.ports["8080"], settings))
        assert [name for name in SERVICES if not stack.is_healthy(name)] == []
        assert not list(tmp_path.rglob("*.sqlite3"))

        site = Site(studio.url, stack.given["LABEL_STUDIO_API_KEY"], stack.given["LABEL_STUDIO_PASSWORD"])
        project, (data, truth) = site.project(), planted(31)
        ids = project.add(data, [[label] * 2 for label in truth[:30]] + [[]])
        assert not site.studio.is_on_sqlite()
        address = f"http://{aliases('backend')[0]}:9090"
        connected = stack.run("backend", "label-studio-dav", "connect", f"{project.id}", "--backend-url", address)
        assert connected.stdout.count("\n") == 1, connected.stdout + connected.stderr  # and so no warning
        eventually(lambda: len(project.consensus()) == 30, explain=(tmp_path / "worker.log").read_text)
        project.vote(ids[30], site.users(1)[0], truth[30])
        eventually(lambda: project.labels() == dict(zip(ids, truth, strict=True)))

    logs = "".join((tmp_path / f"{name}.log").read_text() for name in ("backend", "worker"))
    assert not [name for name, value in stack.given.items() if value in logs]
