"""An OpenAI-compatible server on loopback that misbehaves on request, and keeps its own count of tokens."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS = 12
PROMPT_TOKENS = 40


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def event(self, data):
        text = f"data: {data if isinstance(data, str) else json.dumps(data)}\r\n\r\n".encode()
        self.wfile.write(text[:9])  # an event need not come in one piece
        self.wfile.write(text[9:])

    def do_GET(self):
        self.send_response(200 if self.path == "/v1/models" else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"object": "list", "data": [{"id": name} for name in self.server.models]}).encode())

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            cached = any(body["messages"] == earlier["messages"] for earlier in server.bodies)
            server.bodies.append(body)
            server.arrivals.append(time.monotonic())
            server.paths.add(self.path)
            server.keys.add(self.headers["Authorization"])
            fault = server.fault if server.fails(len(server.bodies)) else None
        if fault == "429":
            self.send_response(429)
            self.end_headers()
            self.wfile.write(json.dumps({"error": {"message": f"slow down, {self.headers['Authorization']}"}}).encode())
            return
        self.send_response(200)
        self.end_headers()
        server.busy(+1, 500)
        try:
            self.stream(fault, cached, server.count_prompt(body))
        except OSError:
            pass
        finally:
            server.busy(-1, 0)

    def stream(self, fault, cached, prompt_tokens):
        server = self.server
        self.event({"choices": [{"delta": {"role": "assistant", "content": ""}}]})
        time.sleep(server.prefill_s)
        server.busy(0, 300)
        for sent in range(0, TOKENS, server.per_chunk):
            self.event({"choices": [{"delta": {"content": "x " * server.per_chunk}, "finish_reason": None}]})
            if fault and sent >= TOKENS // 2:
                break
            time.sleep(server.token_s * server.per_chunk)
        if fault == "error":
            self.event({"error": {"message": "out of memory"}})
            self.event("[DONE]")
        elif fault == "hang":
            server.closing.wait(10)
        elif not fault:
            self.event({"choices": [{"delta": {}, "finish_reason": "length"}]})
            usage = {"prompt_tokens": prompt_tokens, "completion_tokens": TOKENS}
            usage["prompt_tokens_details"] = {"cached_tokens": PROMPT_TOKENS if cached else 0}
            with server.lock:
                server.served += 1
            if server.usage:
                self.event({"choices": [], "usage": usage})
            self.event("[DONE]")


class ChatServer(ThreadingHTTPServer):
    """While it has requests, the last stand-in GPU draws 500 W in prefill and 300 W in decoding."""

    def __init__(self, standin):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.standin, self.gpu = standin, 0
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.bodies, self.paths, self.keys = [], set(), set()
        self.models, self.arrivals, self.count_prompt = ["only"], [], lambda body: PROMPT_TOKENS
        self.served = self.active = self.most_active = 0
        self.fault, self.fails = None, lambda number: number % 2 == 0
        self.per_chunk, self.usage, self.prefill_s, self.token_s = 1, True, 0.02, 0.005
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def busy(self, change, watts):
        with self.lock:
            self.active += change
            self.most_active = max(self.most_active, self.active)
            self.standin.draw(72 if self.active == 0 else watts or 300, self.gpu)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
