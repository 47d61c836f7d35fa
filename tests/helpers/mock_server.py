"""An OpenAI-compatible server on loopback, whose faults a test can script."""

import base64
import io
import json
import math
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image, ImageStat


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.calls.append(
                body | {"time": time.monotonic(), "key": self.headers["Authorization"]}
            )
            server.inside += 1
            server.most_inside = max(server.most_inside, server.inside)
            fault = server.faults.pop(0) if server.faults else None
        if unknown := sorted(server.unknown_keys & body.keys()):
            fault = 400, {}, server.complaint.format(unknown[0])
        time.sleep(server.delay)
        with server.lock:
            server.inside -= 1
        if fault == "hang up":
            return
        status, headers, content = fault or (200, {}, json.dumps(self.completion(body)))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content.encode())

    def completion(self, body):
        """Yes to red photos with probability 0.8, and half again as much on A as on B."""
        picture, text = body["messages"][0]["content"]
        image = Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].split(",")[1])))
        yes = 0.8 if ImageStat.Stat(image).mean[0] > 128 else 0.2
        chances = {"Yes": yes, "No": 1 - yes}
        if "A. " in text["text"]:
            first = yes if "A. yes" in text["text"] else 1 - yes
            chances = {"A": 0.2 * first, " A": 0.4 * first, "B": 0.4 * (1 - first)}
        if self.server.thinks and body.get("chat_template_kwargs", {}).get("enable_thinking", True):
            chances = {"<think>": 0.9999} | dict.fromkeys(["A", "B", "Yes", "No"], 1e-5)
        listed = [{"token": token, "logprob": math.log(p)} for token, p in chances.items()]
        best = max(listed, key=lambda entry: entry["logprob"])
        said = self.server.words.get(best["token"], best["token"])
        choice = {"message": {"content": said}, "finish_reason": "stop"}
        if body.get("logprobs") and self.server.has_logprobs:
            choice["logprobs"] = {"content": [best | {"top_logprobs": listed}]}
        return {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}

    def log_message(self, *_):
        pass


@contextmanager
def mock_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(calls=[], faults=[], words={}, has_logprobs=True, delay=0)
        vars(server).update(thinks=False, unknown_keys=set())
        server.complaint = "Unrecognized request argument supplied: {}"
        vars(server).update(lock=threading.Lock(), inside=0, most_inside=0)
        server.base_url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
