"""A JACK server of the test's own, with no hardware: real PortAudio and RtMidi see its ports as devices."""

import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from ardour_host import process

RATE, BLOCK = 48_000, 512
ROOM = 10 ** (-66 / 20)
# `cuelatch` around a renderer that takes SLOW s over a tone. DISK names a file whose presence fills the disk.
STAND_IN = """
import errno, os, sys, time, types
import numpy as np
import bridge.scoring, engine.files
from bridge.cli import main

class Renderer:
    model, device, hashes, backbone = "stand-in", "cpu", {}, None
    def __init__(self, *_): pass
    def render(self, cue, progress):
        for step in range(10):
            time.sleep(float(os.environ.get("SLOW", 0)) / 10)
            progress(step / 10)
        tone = 2 * np.sin(2 * np.pi * 1000 * np.arange(round(cue.seconds * cue.rate)) / cue.rate)
        take = types.SimpleNamespace(audio=tone[:, None].astype("float32"), rate=cue.rate, seed=cue.seed)
        return types.SimpleNamespace(takes=[take], notices=[])

def write(path, data, real=engine.files.write_through):
    if os.path.exists(os.environ.get("DISK", "")) and path.parent.name == "takes":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    real(path, data)

sys.modules["engine.render"] = types.SimpleNamespace(Renderer=Renderer)
import bridge.cli.perform
bridge.cli.perform.MAX_SECONDS = float(os.environ.get("LONGEST", 600))
engine.files.write_through = write
bridge.scoring.Scorer.submit = lambda *_: None
sys.exit(main())
"""


class Studio:
    """The device `studio` has a noisy room on input 1 and nothing on input 2, and a MIDI port."""

    def __init__(self, folder, stack):
        import jack

        self.takes, self.stack = folder / "takes", stack
        name = f"cuelatch-{os.getpid()}"
        self.environment = {
            **os.environ,
            "JACK_DEFAULT_SERVER": name,
            "JACK_NO_START_SERVER": "1",
            "JACK_NO_AUDIO_RESERVATION": "1",
            "MIDO_BACKEND": "mido.backends.rtmidi/UNIX_JACK",
            "TMPDIR": str(folder),
        }
        # Synchronous, so that a busy machine delays the sound and drops none of it.
        command = f"jackd -n {name} -r -S -t 300 -d dummy -r {RATE} -p {BLOCK}".split()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": self.environment}
        self.server = stack.enter_context(process(command, **quiet))
        subprocess.run(["jack_wait", "-s", name, "-w", "-t", "20"], check=True, **quiet)
        self.client = jack.Client("studio", no_start_server=True, servername=name)
        stack.callback(self.client.close)
        self.inputs = [self.client.outports.register(f"microphone {n}") for n in (1, 2)]
        self.ear = self.client.inports.register("loudspeaker")
        self.keys = self.client.midi_outports.register("keys")
        self.bleed = 0.0  # of the loudspeaker into the microphone
        self.heard = []
        self._script = deque()  # a block of sound and its MIDI events
        self._noise = np.random.default_rng(0)
        self.client.set_process_callback(self._process)
        self.client.activate()

    def _process(self, frames):
        sound, events = self._script.popleft() if self._script else (0, [])
        self.heard.append(self.ear.get_array().copy())
        room = ROOM * self._noise.standard_normal(frames)
        self.inputs[0].get_array()[:] = np.clip(sound + room + self.bleed * self.heard[-1], -1, 1)
        self.inputs[1].get_array()[:] = 0
        self.keys.clear_buffer()
        for offset, message in events:
            self.keys.write_midi_event(offset, message.bytes())

    def play(self, sound=(), events=(), wait=True):
        """Sound into the microphone and (time, message) out of the MIDI port, from one instant."""
        samples = max([len(sound), *(round(at * RATE) + 1 for at, _ in events)])
        blocks = np.pad(sound, (0, samples - len(sound) + -samples % BLOCK)).reshape(-1, BLOCK)
        script = [(block, []) for block in blocks]
        for at, message in sorted(events, key=lambda event: event[0]):
            index, offset = divmod(round(at * RATE), BLOCK)
            script[index][1].append((offset, message))
        self._script.extend(script)
        deadline = time.monotonic() + 10 + samples / RATE
        while wait and self._script:
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def perform(self, *words, program=STAND_IN, **environment):
        """Starts `cuelatch perform`, and waits until it listens."""
        device = () if "--midi-input" in words else ("--input", "studio")
        running = self.start("dog", "-o", self.takes, *device, *words, program=program, **environment)
        running.expect("Ctrl-C stops", 20 if program == STAND_IN else 120)
        return running

    def start(self, *words, program=STAND_IN, **environment):
        command = [sys.executable, "-c", program, "perform", *map(str, words)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        environment = {**self.environment, **{name: str(value) for name, value in environment.items()}}
        return Running(self.stack.enter_context(process(command, env=environment, text=True, **pipes)))


class Running:
    def __init__(self, program):
        self.program, self.text = program, ""
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with suppress(ValueError):
            for line in self.program.stdout:
                self._lines.put(line)
        self._lines.put("")

    def expect(self, pattern, seconds=15):
        """The match in the next line that has one."""
        while True:
            with suppress(queue.Empty):
                self.text += (line := self._lines.get(timeout=seconds))
                if found := re.search(pattern, line):
                    return found
                if line:
                    continue
            raise AssertionError(f"No {pattern!r} in:\n{self.text}")

    def take(self):
        """The next take's path, and how long it was waited for."""
        found = self.expect(r"(.*\.wav): .* ready (\S+) s after")
        return Path(found[1]), float(found[2])

    def press(self):
        print(file=self.program.stdin, flush=True)

    def end(self, interrupt=False, patience=15):
        if interrupt:
            self.program.send_signal(signal.SIGINT)
        self.expect(r"\A\Z", patience)
        return self.program.wait(10)


@contextmanager
def open_studio(folder):
    with ExitStack() as stack:
        yield Studio(folder, stack)
