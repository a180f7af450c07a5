"""What a full disk or a kill leaves in the hub's cache. tests/hub has the faults of the server."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import nybble as ny

MODEL, COMMIT, WEIGHTS = "owner/model", "c" * 40, "model.safetensors"
FILES = {
    "config.json": b"{}",
    "tokenizer.json": b"{ }",
    WEIGHTS: " ".join(map(str, range(20_000))).encode(),
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """Returns the body that these headers announce."""
        whole = FILES.get(self.path.rpartition("/")[2])
        if whole is None:
            self.send_error(404)
            return b""
        first = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if first else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(whole).hexdigest())
        self.send_header("Content-Length", str(len(whole) - first))
        if first:
            self.send_header("Content-Range", f"bytes {first}-{len(whole) - 1}/{len(whole)}")
        self.end_headers()
        return whole[first:]

    def do_GET(self):
        self.server.downloads.append((self.path.rpartition("/")[2], self.headers["Range"]))
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    """The name and range of each download from a hub on this machine."""
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.downloads = []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH"):
            monkeypatch.delenv(name, raising=False)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server.downloads
        server.shutdown()
        thread.join()


def fetched():
    return {path.name: path.read_bytes() for path in ny.fetch_model(MODEL).iterdir()}


def test_a_download_goes_on_from_its_last_byte(downloads, stop_at, monkeypatch):
    stop_at(50_000, "blobs", "fetch_model", MODEL)
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        with pytest.raises(ny.IoError, match="not complete"):
            fetched()
    downloads.clear()
    assert fetched() == FILES
    assert downloads == [(WEIGHTS, "bytes=50000-")]


def test_the_reference_to_a_commit_is_whole_or_as_before(downloads, stop_at):
    reference = ny.fetch_model(MODEL).parents[1] / "refs/main"
    reference.write_text("older")
    downloads.clear()
    stop_at(10, reference, "fetch_model", MODEL)
    assert reference.read_text() == "older"
    assert fetched() == FILES
    assert (reference.read_text(), downloads) == (COMMIT, [])
