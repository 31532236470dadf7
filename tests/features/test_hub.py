import os
import socket
import subprocess
import sys

SCRIPT = """
from label_studio_dav.features import embedding, hub
hub.TIMEOUT = 0.2
embedding.embed(["a text"], "Xenova/all-MiniLM-L6-v2", None)
"""


def test_a_hub_that_never_answers_is_asked_for_the_pinned_commit_and_given_up(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {
            "HF_ENDPOINT": address,
            "HF_HOME": str(tmp_path),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }
        done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True, timeout=120)
        assert "DavError: timed out" in done.stderr
        with silent.accept()[0] as asked:
            assert b"/revision/751bff37182d3f1213fa05d7196b954e230abad9" in asked.recv(4096)
