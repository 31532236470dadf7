"""An OpenAI-compatible endpoint on loopback, which answers by a rule and injects faults."""

import json
import math
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-never-to-be-seen"
TOKENS = 100


def first_option_named(text, schema):
    """For each question, the first option that the task's text names, or else its first."""
    reply = {}
    for name, question in schema["properties"].items():
        options = question.get("enum") or question.get("items", {}).get("enum") or []
        named = [option for option in options if str(option).rpartition(" > ")[2] in text]
        plain = {"array": named, "number": 2.5, "string": "a few words"}
        reply[name] = (named or options)[0] if "enum" in question else plain[question["type"]]
    return reply


class Endpoint(ThreadingHTTPServer):
    """A task whose text has `fault:NAME` meets that fault, as does every task while `fault` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.headers = []
        self.answer = first_option_named
        self.fault = None
        self.unsupported = ()
        self.logprobs = None
        self.delay = 0
        self.busy = self.most_busy = 0
        self.lock = threading.Lock()
        self.released = threading.Event()

    @property
    def environment(self):
        url = f"http://127.0.0.1:{self.server_port}/v1"
        return {"DAV_LLM_URL": url, "DAV_LLM_MODEL": "tiny", "DAV_LLM_API_KEY": KEY}

    @property
    def texts(self):
        return [user_text(request) for request in self.requests]

    def handle_error(self, request, client_address):
        """A client that has timed out is gone."""


def user_text(request):
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else content[-1]["text"]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.headers.append(dict(self.headers))
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        time.sleep(server.delay)
        with server.lock:
            server.busy -= 1
        self.reply(request)

    def reply(self, request):
        server, text = self.server, user_text(request)
        fault = server.fault or next(iter(re.findall(r"fault:(\w+)", text)), None)
        if lacking := [name for name in server.unsupported if name in request]:
            return self.send(400, {"error": {"message": f"Unsupported parameter: '{lacking[0]}'"}})
        if fault == "once" and server.texts.count(text) == 1:
            fault = "429"
        if fault and fault.isdecimal():
            return self.send(int(fault), {"error": {"message": f"No. {self.headers['Authorization']} sent {text}"}})
        if fault == "hang":
            return server.released.wait(60)
        if fault == "drop":
            return self.connection.close()
        if fault == "page":
            return self.send(200, "<html>Sign in</html>")
        schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
        content = json.dumps(server.answer(text, schema)) if schema else '```json\n{"label": "cat"}\n```'
        content = {
            "prose": "I think that it is a cat.",
            "stranger": json.dumps(dict.fromkeys(schema["properties"] if schema else (), "unicorn")),
            "refusal": None,
            "cut": content[:-3],
        }.get(fault, content)
        message = {"role": "assistant", "content": content, "refusal": "I can't." if fault == "refusal" else None}
        choice = {"index": 0, "message": message, "finish_reason": "length" if fault == "cut" else "stop"}
        if server.logprobs and request.get("logprobs"):
            choice["logprobs"] = {"content": [token(*entry) for entry in server.logprobs]}
        return self.send(200, {"choices": [choice], "usage": {"total_tokens": TOKENS}})

    def send(self, status, body):
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.send_header("Retry-After-Ms", "1")
        self.send_header("Location", f"http://127.0.0.1:{self.server.server_port}/elsewhere")
        self.end_headers()
        self.wfile.write(payload)


def token(piece, probability, others=()):
    top = [{"token": other, "logprob": math.log(odds)} for other, odds in dict(others).items()]
    return {"token": piece, "logprob": math.log(probability), "top_logprobs": top}


@contextmanager
def llm_endpoint():
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()
