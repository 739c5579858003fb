import hashlib
import json
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import mido
import numpy as np
import pytest
from hypothesis import settings
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

from bridge.cli import build_parser, main
from bridge.places import settle_bridge_options
from bridge.server import open_bridge

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))  # the benchmarks are not installed
REAL_MIDI = ROOT.parent / "shared" / "real-files" / "midi"
COMMAND = [sys.executable, "-c", "import sys; from bridge.cli import main; sys.exit(main())"]
PPQ = 480

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def own_folders(tmp_path_factory):
    """No test reaches the user's mailbox, takes or DAW folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUELATCH_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setattr("bridge.daws.usual_folder", lambda daw, system: None)
        yield


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


# MIDI files. An event is (quarter note, message); at the default tempo a quarter note is half a second.


def note(start, end, pitch=60, velocity=100, channel=0):
    return [
        (start, mido.Message("note_on", note=pitch, velocity=velocity, channel=channel)),
        (end, mido.Message("note_off", note=pitch, channel=channel)),
    ]


def control(at, number, value, channel=0):
    return [(at, mido.Message("control_change", control=number, value=value, channel=channel))]


def bend(at, value):
    return [(at, mido.Message("pitchwheel", pitch=value))]


def meta(at, kind, **fields):
    return [(at, mido.MetaMessage(kind, **fields))]


def tempo(at, bpm):
    return meta(at, "set_tempo", tempo=mido.bpm2tempo(bpm))


def meter(at, numerator, denominator):
    return meta(at, "time_signature", numerator=numerator, denominator=denominator)


def quarter_frames(first, seconds):
    """MIDI timecode at 25 frames a second, from frame number `first`."""
    events = []
    for piece in range(round(seconds * 100)):
        whole, frame = divmod(first + piece // 8 * 2, 25)
        byte = (frame, whole % 60, whole // 60 % 60, whole // 3600 | 1 << 5)[piece % 8 // 2]
        value = byte >> 4 if piece % 2 else byte & 15
        events.append((piece / 100, mido.Message("quarter_frame", frame_type=piece % 8, frame_value=value)))
    return events


@pytest.fixture
def midi(tmp_path_factory):
    """Writes a file with a track for each list of events."""

    def write(*tracks, kind=1):
        song = mido.MidiFile(type=kind, ticks_per_beat=PPQ)
        for events in tracks:
            track, now = song.add_track(), 0
            for at, message in sorted(events, key=lambda event: event[0]):
                track.append(message.copy(time=round(at * PPQ) - now))
                now = round(at * PPQ)
        path = tmp_path_factory.mktemp("midi") / "song.mid"
        song.save(path)
        return path

    return write


# The command, in this process.


@pytest.fixture
def cuelatch(capsys):
    def run(*words):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture
def lanes(cuelatch):
    def read(*words):
        result = cuelatch("lanes", "--json", *words)
        assert (result.code, result.err) == (0, "")
        return json.loads(result.out)

    return read


@pytest.fixture
def refusal(cuelatch):
    """The one line that a command fails with."""

    def run(*words):
        result = cuelatch(*words)
        assert result.code != 0
        assert result.out == ""
        (line,) = result.err.splitlines()
        return line

    return run


@pytest.fixture
def hurried(monkeypatch):
    """Every stage of `prepare` runs, on little: a search tries its first setting, and no economy."""
    from engine.models.stable_audio.backbone import HABITS
    from engine.preparation import calibration, compass, trials
    from engine.training import examples

    def first(axes, cost, strides):
        return {name: axis.values[axis.first] for name, axis in axes.items()}

    monkeypatch.setattr(calibration, "descend", first)
    monkeypatch.setattr(calibration, "_cost", lambda base, takes, control: 0.5)
    monkeypatch.setattr("engine.preparation.prepare.economise", lambda trials, tuned, *_: tuned)
    monkeypatch.setattr("engine.sampling.recipes.PAPER_STEPS", 5)
    for objective in ("v", "rectified_flow"):
        monkeypatch.setitem(HABITS, objective, HABITS[objective]._replace(steps=6))
    monkeypatch.setattr(examples, "TRAJECTORY_STEPS", (8, 9))
    monkeypatch.setattr(trials, "SECONDS", 1.5)
    monkeypatch.setattr(compass, "PITCHES", np.arange(60, 68))
    monkeypatch.setattr(examples, "shard_stretches", lambda backbone: 2)


@pytest.fixture(scope="module")
def renderer():
    from engine.render import Renderer

    return Renderer()


@pytest.fixture(scope="module", params=[None, "none"], ids=["adapter", "heads alone"])
def either(request):
    from engine.render import Renderer

    return Renderer(adapter=request.param)


class StandInRenderer:
    """Has the shape of `engine.render.Renderer`, and gives noise that peaks above full scale."""

    model, device = "stand-in", "cpu"

    def __init__(self):
        self.hashes = {"weights": "abc123"}
        self.cues = []
        self.notices = []
        self.fault = None
        self.started = threading.Event()
        self.go = threading.Event()  # clear it to hold a render half way
        self.go.set()

    def warm_up(self):
        pass

    def render(self, cue, progress):
        self.cues.append(cue)
        progress(0.5)
        self.started.set()
        while not self.go.wait(0.005):
            progress(0.5)
        if self.fault:
            raise self.fault
        seeds = range(cue.seed, cue.seed + cue.takes)
        takes = [SimpleNamespace(audio=self.audio(cue, seed), rate=cue.rate, seed=seed) for seed in seeds]
        return SimpleNamespace(takes=takes, notices=self.notices)

    @staticmethod
    def audio(cue, seed):
        shape = round((cue.seconds + cue.tail) * cue.rate), cue.channels or 1
        return np.random.default_rng(seed).uniform(-1.5, 1.5, shape).astype(np.float32)


def render_with(renderer, monkeypatch):
    """Commands in this process get `renderer`. Its `loads` list the model, device and adapter asked for."""
    renderer.loads = []
    module = SimpleNamespace(Renderer=lambda *options: renderer.loads.append(options) or renderer)
    monkeypatch.setitem(sys.modules, "engine.render", module)
    return renderer


# OSC.


def message(name, *arguments):
    return build_msg(f"/cuelatch/{name}", list(arguments))


def bundle(*contents):
    builder = OscBundleBuilder(IMMEDIATELY)
    for content in contents:
        builder.add_content(content)
    return builder.build()


class Client:
    """Talks to a bridge that a test has started. Replies are (name, arguments...)."""

    def __init__(self, port, patience=10):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.settimeout(patience)
        self.socket.connect(("127.0.0.1", port))

    def send(self, name, *arguments):
        self.socket.send(message(name, *arguments).dgram)

    def receive(self):
        reply = OscMessage(self.socket.recv(65_535))
        return (reply.address.removeprefix("/cuelatch/"), *reply.params)

    def until(self, *names):
        replies = [self.receive()]
        while replies[-1][0] not in names:
            replies.append(self.receive())
        return replies

    def outcome(self):
        return self.until("take", "error")[-1]

    def drain(self):
        """Every reply to what was sent so far, but for those that a render has yet to give."""
        self.send("ping")
        return self.until("pong")[:-1]


@pytest.fixture
def serve(tmp_path_factory, monkeypatch):
    """Starts `cuelatch serve` in this process, around a stand-in renderer and with no scoring."""
    for module in ("udp", "tcp"):
        monkeypatch.setattr(f"bridge.osc.{module}.WAKE", 0.01)
    monkeypatch.setattr("bridge.scoring.Scorer.submit", lambda *work: None)

    def start(*words, renderer=None):
        renderer, folder = renderer or StandInRenderer(), tmp_path_factory.mktemp("bridge")
        defaults = ["--port", 0, "--mailbox", folder / "mailbox", "--takes-dir", folder / "takes"]
        args = build_parser().parse_args(["serve", *map(str, [*defaults, *words])])
        settle_bridge_options(args)
        running = everything.enter_context(ExitStack())
        with monkeypatch.context() as patch:
            render_with(renderer, patch)
            summary = running.enter_context(open_bridge(args))
        port = int(re.search(r":(\d+) ", summary)[1])
        return SimpleNamespace(
            port=port, mailbox=args.mailbox, takes=args.takes_dir, renderer=renderer, stop=running.close
        )

    with ExitStack() as everything:
        yield start


# The model hub.


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves `files`, by repository and name, or else answers everything with `refusal`."""
    state = SimpleNamespace(files={}, refusal=None, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests.append(self.path)
            path = state.files.get(self.path[1:].replace("/resolve/main", ""))
            body = path.read_bytes() if path else b""
            status, code = state.refusal or ((200, "") if path else (404, "EntryNotFound"))
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *words):
            pass

    def offer(repository, folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        state.files |= {f"{repository}/{path.relative_to(folder).as_posix()}": path for path in files}

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    state.offer, state.address = offer, f"http://127.0.0.1:{server.server_port}"
    state.stop = lambda: (server.shutdown(), server.server_close())
    template = state.address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", state.address)
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield state
    state.stop()


# Lua.


@pytest.fixture(params=["lua5.3", "lua5.4"], scope="session")
def lua(request):
    """Runs Lua source, with `arg` holding the other arguments, and gives what it printed."""
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")

    def run(source, *arguments):
        command = [request.param, "-", *map(str, arguments)]
        result = subprocess.run(command, input=source.encode(), capture_output=True, timeout=60)
        assert (result.returncode, result.stderr.decode()) == (0, "")
        return result.stdout.decode()

    run.program = request.param
    return run
