"""A web server on loopback that keeps the JSON that is posted to it, as Slack or any webhook would."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver:
    def __init__(self):
        self.port, self.posts = None, []
        self.down = set()
        """The paths that answer 503."""
        self.on_post = lambda: None
        """Called before a post is kept. If it returns True, the post is dropped."""

    def url(self, path="hook"):
        return f"json://127.0.0.1:{self.port}/{path}"

    def take(self, path="hook"):
        """The posts to a path since this was last asked."""
        taken = [body for own, body in self.posts if own == path]
        self.posts = [post for post in self.posts if post[0] != path]
        return taken

    def texts(self, path="hook"):
        return [f"{body['title']}\n{body['message']}" for body in self.take(path)]


@contextmanager
def receiving():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            path, body = self.path.lstrip("/"), json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            refused = path in receiver.down or receiver.on_post()
            if not refused:
                receiver.posts.append((path, body))
            answer = b'{"ok": true}' if "chat.postMessage" in path else b"ok"
            with suppress(ConnectionError):  # The sender has been killed.
                self.send_response(503 if refused else 200)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.port = server.server_port
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield receiver
        server.shutdown()
