"""After the first download nothing asks the network, and nothing that is shared runs code."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from conftest import COMMAND, ROOT, Client, free_port, wait_for

from engine.errors import CueLatchError
from engine.models.builtin import text
from engine.models.builtin.files import SHIPPED
from engine.models.hub import cache_folder, download
from engine.models.stable_audio.hub import fetch, fetch_folder

# Python runs this as it starts, so in the processes that ours starts too.
GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else "127.0.0.1"
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host != "127.0.0.1":
        with open(os.environ["ATTEMPTS"], "a") as file:
            print(host, file=file)
        raise OSError("There is no network.")

sys.addaudithook(guard)
"""


@pytest.fixture
def offline(tmp_path):
    """The options of a process in which other hosts cannot be reached, and are noted in `attempts`."""
    text.sentence_encoder()
    (tmp_path / "sitecustomize.py").write_text(GUARD)
    (tmp_path / "attempts").touch()
    (tmp_path / "home").mkdir()
    dropped = re.compile("ORT_|HF_|XDG_|CI$|.*_PROXY", re.IGNORECASE)
    environment = {name: value for name, value in os.environ.items() if not dropped.match(name)} | {
        "PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT))),
        "ATTEMPTS": str(tmp_path / "attempts"),
        "HF_HUB_CACHE": str(cache_folder()),
        "HOME": str(tmp_path / "home"),
        "CUELATCH_DATA": str(tmp_path / "data"),
    }
    return {"env": environment, "cwd": tmp_path, "text": True, "stdout": subprocess.PIPE}


def test_render_serve_and_doctor_make_no_request(offline, tmp_path):
    subprocess.run([*COMMAND, "render", "rain", "--seconds", "1", "-o", "rain.wav"], check=True, **offline)
    port = str(free_port())
    with subprocess.Popen([*COMMAND, "serve", "--port", port], **offline) as bridge:
        try:
            assert "Listening" in bridge.stdout.readline()
            client = Client(int(port), patience=120)
            client.send("cue/new", "a", "rain", 1.0)
            client.send("cue/hits", "a", 0.5)
            client.send("cue/render", "a")
            record = Path(client.outcome()[2]).with_suffix(".json")
            wait_for(lambda: b"onset_f" in record.read_bytes(), 120)
            report = subprocess.run([*COMMAND, "doctor", "--port", port, "--device", "cpu"], **offline)
        finally:
            bridge.terminate()
    assert "Found no faults" in report.stdout
    assert (tmp_path / "attempts").read_text() == ""
    # ONNX Runtime reports from native code, past the guard. It first gives the machine an id, in the home.
    assert not list((tmp_path / "home").rglob("*onnxruntime*"))


def test_the_guard_notices_a_request(offline, tmp_path):
    offline["env"] |= {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": "http://hub.invalid"}
    report = subprocess.run([*COMMAND, "doctor", "--port", str(free_port())], **offline)
    assert "could not be reached" in report.stdout
    assert set((tmp_path / "attempts").read_text().split()) == {"hub.invalid"}


def test_a_download_outlives_a_new_commit_on_the_hub(hub, tmp_path):
    names = ("config.json", "tokenizer.json")
    hub.files |= {f"a/b/{name}": ROOT / "LICENSE" for name in names}
    snapshot = fetch("a/b", names[0]).parent
    earlier = snapshot.rename(snapshot.with_name("b" * 40))
    (snapshot.parents[1] / "refs/main").write_text(earlier.name)
    assert download("a/b", "absent") is None
    assert (snapshot.parents[1] / "refs/main").read_text() == snapshot.name

    hub.requests.clear()
    assert fetch("a/b", names[0]).parent == earlier
    assert hub.requests == []
    assert {path.name for path in fetch_folder("a/b", "", names, ()).iterdir()} == set(names)


def test_a_text_encoder_that_cannot_be_saved_is_not_blamed_on_the_network(hub, tmp_path):
    hub.files[f"{text.REPOSITORY}/resolve/{text.REVISION}/{text.NETWORK}"] = ROOT / "LICENSE"
    (tmp_path / "cache").touch()
    with pytest.raises(CueLatchError, match=r"cannot be saved.*HF_HOME"):
        text.SentenceEncoder()


class Marker:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["heads-*", "adapter.*"])
def test_shared_heads_and_adapters_run_no_code(refusal, tmp_path, monkeypatch, name):
    monkeypatch.setenv("CUELATCH_DATA", str(tmp_path / "data"))
    shared = shutil.copytree(SHIPPED, tmp_path / "shared", ignore=shutil.ignore_patterns("auto*", "trans*"))
    (path,) = shared.glob(name)
    torch.save({"weight": Marker(ran := tmp_path / "ran")}, path)
    assert "cannot be read" in refusal("prepare", "built-in", "--heads", shared)
    assert "cannot be read" in refusal("render", "rain", "--adapter", path, "-o", tmp_path)
    assert not ran.exists()
    with path.open("rb") as file:
        torch.load(file, weights_only=False)
    assert ran.exists()
