"""Clients for each transport, and `cuelatch serve` as a process of its own around a stand-in renderer."""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

from conftest import ROOT, Client, bundle, message, wait_for
from pythonosc.osc_message import OscMessage

from ableton_scripts import osc
from bridge.osc.stream import Stream

NAMES = map(str, count())
PROGRAM = """
import collections, sys, types
from conftest import StandInRenderer, main
import bridge.scoring
bridge.scoring.Scorer.submit = lambda *_: None
renderer = StandInRenderer()
renderer.cues = collections.deque(maxlen=0)
sys.modules["engine.render"] = types.SimpleNamespace(Renderer=lambda *_: renderer)
sys.exit(main())
"""


def cue(name="a", prompt='Rain, "雨"', seconds=0.5):
    parts = [("new", prompt, seconds), ("hits", 0.25), ("set", "seed", 7), ("render",)]
    return bundle(*(message(f"cue/{address}", name, *rest) for address, *rest in parts)).dgram


def packed(name, *parts):
    """A bundle of any size, which python-osc would take long to build."""
    return osc.bundle(osc.message(f"cue/{address}", name, *rest) for address, *rest in parts)


def whole(name, *parts, prompt="rain", seconds=0.05):
    return packed(name, ("new", prompt, seconds), *parts, ("render",))


def framed(packet):
    return len(packet).to_bytes(4, "big") + packet


def _read(packet):
    reply = OscMessage(packet)
    return (reply.address.removeprefix("/cuelatch/"), *reply.params)


class _Poster(Client):
    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, name, *arguments):
        self.post(message(name, *arguments).dgram)

    def render(self, *parts, **header):
        """The take or the error of a new cue, whatever else is heard first."""
        self.post(whole(name := f"cue {next(NAMES)}", *parts, **header))
        while (outcome := self.outcome())[1] != name:
            pass
        return outcome


class UdpClient(_Poster):
    def __init__(self, port):
        super().__init__(port, patience=30)

    def post(self, packet):
        self.socket.send(packet)


class TcpClient(_Poster):
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.stream = Stream(self.socket)

    def post(self, packet):
        self.stream.send(packet)

    def receive(self):
        return _read(self.stream.receive())


class MailClient(_Poster):
    def __init__(self, mailbox):
        self.stem, self.requests, self.replies = mailbox / f"client{next(NAMES)}", 0, 0

    def __exit__(self, *_):
        pass

    def post(self, packet):
        self.requests, self.replies = self.requests + 1, 0
        self.mail("request.part").write_bytes(packet)
        self.mail("request.part").rename(self.mail("request"))

    def receive(self):
        self.replies += 1
        wait_for((path := self.mail(f"{self.replies}.reply")).exists)
        packet = path.read_bytes()
        path.unlink()
        return _read(packet)

    def mail(self, ending):
        return self.stem.with_suffix(f".{self.requests}.{ending}")


def client_of(bridge, kind):
    return kind(bridge.mailbox if kind is MailClient else bridge.port)


@contextmanager
def bridge_process(folder, first=""):
    """`first` is code to run ahead of the command."""
    places = "--port", "0", "--mailbox", folder / "mailbox", "--takes-dir", folder / "takes"
    command = [sys.executable, "-c", first + PROGRAM, "serve", *places]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "tests")))}
    log = folder / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            port = re.search(rb":(\d+) ", process.stdout.readline())
            assert port, log.read_text()
            yield SimpleNamespace(process=process, port=int(port[1]), mailbox=places[3], takes=places[5])
        finally:
            process.kill()
    assert b"Traceback" not in log.read_bytes()
