"""Stopping `cuelatch serve`. It runs as a process of its own, around a stand-in renderer."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from conftest import ROOT, Client, message, wait_for

from bridge.jobs import STOPPED

PROGRAM = """
import pathlib, sys, threading, time, types
from conftest import StandInRenderer, main
from bridge import scoring, server
from bridge.osc.service import Service

class Renderer(StandInRenderer):
    def __init__(self, model, device, adapter):
        super().__init__()
        while model == "endless":
            print("loading", flush=True)
            time.sleep(0.1)

    def render(self, cue, progress):
        if cue.prompt == "held":
            self.go.clear()
        try:
            return super().render(cue, progress)
        finally:
            time.sleep(cue.prompt == "held")  # a long last step

def score(path, plot):
    path.with_suffix(".scoring").touch()
    time.sleep(60)

def handle(self, packet, send, usual=Service.handle):
    usual(self, packet, send)
    time.sleep(b"/ping" in packet)  # keeps its thread busy

if __name__ == "__main__":
    sys.modules["engine.render"] = types.SimpleNamespace(Renderer=Renderer)
    server.Scorer, Service.handle = lambda: scoring.Scorer(score), handle
    code = main()
    assert threading.active_count() == 1, threading.enumerate()  # torch aborts in one that outlives Python
    sys.exit(code)
"""

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM")


@pytest.fixture
def start(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "tests")))}

    def run(*words):
        places = "--port", "0", "--mailbox", tmp_path / "mailbox", "--takes-dir", tmp_path
        command = [sys.executable, tmp_path / "program.py", "serve", *places, *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(command, env=environment, start_new_session=True, **pipes)
        stack.enter_context(process)
        stack.callback(process.kill)
        port = re.search(r":(\d+) ", process.stdout.readline())
        return SimpleNamespace(process=process, port=port and int(port[1]), mailbox=tmp_path / "mailbox")

    with ExitStack() as stack:
        yield run


def ask(bridge, prompt):
    client = Client(bridge.port)
    client.send("cue/new", "a", prompt, 1)
    client.send("cue/render", "a")
    return client


def last_words(bridge):
    said = bridge.process.communicate(timeout=20)[1]
    assert bridge.process.returncode == 0, said
    return said


def test_stop_tells_clients_and_frees_the_port(start, cuelatch, refusal):
    bridge = start()
    client = ask(bridge, "held")
    with client.socket:
        while client.receive() != ("progress", "a", 0.5):
            pass
        result = cuelatch("serve", "--stop", "--mailbox", bridge.mailbox)
        socket.create_server(("127.0.0.1", bridge.port)).close()
        assert (result.code, result.out) == (0, "The bridge has stopped.\n")
        assert client.outcome() == ("error", "a", STOPPED)
    last_words(bridge)
    assert "No bridge is running" in refusal("serve", "--stop", "--mailbox", bridge.mailbox)


def test_stop_does_not_wait_for_the_model(start, cuelatch):
    bridge = start("--model", "endless")
    assert cuelatch("serve", "--stop", "--mailbox", bridge.mailbox).code == 0
    assert last_words(bridge) == ""


def test_stop_with_no_bridge_creates_nothing(refusal, tmp_path):
    assert "No bridge is running" in refusal("serve", "--stop", "--mailbox", tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_an_unheeded_stop_is_told_and_spares_the_next_bridge(serve, start, refusal, tmp_path, monkeypatch):
    monkeypatch.setattr("bridge.osc.mailbox.STOPPING", 0.1)
    deaf = serve("--mailbox", tmp_path / "mailbox")
    assert "has not stopped" in refusal("serve", "--stop", "--mailbox", deaf.mailbox)
    deaf.stop()
    bridge = start()
    with pytest.raises(subprocess.TimeoutExpired):
        bridge.process.wait(1)


@posix
@pytest.mark.parametrize("send", ["kill", "killpg"])
def test_a_stop_during_scoring_is_no_fault(start, tmp_path, send):
    bridge = start()
    with ask(bridge, "rain").socket:
        wait_for(lambda: list(tmp_path.glob("*.scoring")))
    getattr(os, send)(bridge.process.pid, signal.SIGTERM)
    assert "not scored" not in last_words(bridge)


@posix
def test_no_connections_thread_outlives_the_bridge(start):
    bridge = start()
    with socket.create_connection(("127.0.0.1", bridge.port), 10) as connection:
        ping = message("ping").dgram
        connection.sendall(len(ping).to_bytes(4, "big") + ping)
        assert connection.recv(1)
        bridge.process.terminate()
        assert last_words(bridge) == ""


@posix
def test_a_second_sigterm_does_not_cut_the_shutdown_short(start):
    bridge = start()
    client = ask(bridge, "held")
    with client.socket:
        while client.receive() != ("progress", "a", 0.5):
            pass
        bridge.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            bridge.process.wait(0.5)
        bridge.process.terminate()
        assert client.outcome() == ("error", "a", STOPPED)
    last_words(bridge)
