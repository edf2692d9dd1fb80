"""An OpenAI-compatible server on the loopback address, whose answers a test decides."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Llm(ThreadingHTTPServer):
    """`answer` gets a request's body, and returns a reply's text, a whole choice, or a status, headers and error."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys, self.answer = [], set(), None
        self.usage = {"prompt_tokens": 10, "completion_tokens": 2}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.add(self.headers["Authorization"])
        self.server.headers = dict(self.headers)
        answer, status, headers = self.server.answer(request), 200, {}
        if isinstance(answer, tuple):
            status, headers, *fields = answer
            body = {"error": {"message": f"no, {self.headers['Authorization']}", **dict(*fields)}}
        else:
            choice = {"message": {"role": "assistant", "content": answer}} if isinstance(answer, str) else answer
            body = {"choices": [choice], "usage": self.server.usage}
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
