"""Everything that runs live: the input, the DAW's transport, the loudspeaker and the meter."""

from __future__ import annotations

import argparse
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from bridge.osc.udp import UdpTransport
from bridge.perform.console import Console
from bridge.perform.keyboard import Keyboard
from bridge.perform.microphone import Microphone
from bridge.perform.phrases import ByKey, BySound, Phrase
from bridge.perform.playhead import Playhead
from bridge.perform.ports import Ports
from bridge.perform.source import Source
from bridge.perform.speaker import Speaker
from bridge.perform.sync import Sync
from engine.errors import CueLatchError
from engine.settings import HOST

KEPT = 2.0  # s of input held between phrases
INVITATIONS = {
    "sound": "Perform when you like; a pause ends the phrase.",
    "key": "Enter starts a phrase, and Enter ends it.",
    "transport": "Start the DAW and perform; stopping it ends the phrase.",
}


class Stage:
    def __init__(self, args: argparse.Namespace, console: Console, stack: ExitStack) -> None:
        """Opens every device, so that a missing one is known before the model loads."""
        self.phrases: deque[Phrase] = deque()  # begun and not yet dealt with
        self._console, self._start = console, args.start
        self._ports = stack.enter_context(closing(Ports()))
        latency = None if args.latency is None else args.latency / 1000
        self.source: Source
        if args.midi_input:
            self.source = Keyboard(self._ports, args.midi_input, latency)
        else:
            microphone = Microphone(args.input, args.input_channel or 1, args.threshold, latency)
            self.source = stack.enter_context(closing(microphone))
        self._speaker = self._open_speaker(args.speaker, stack)
        self._bleeds = self.source.acoustic and not args.headphones
        self._playing_until = 0.0
        self._by_sound = BySound(self.phrases, args.pause) if args.start == "sound" else None
        self._by_key = ByKey(self.phrases, self.source.acoustic) if args.start == "key" else None
        self.playhead = Playhead(self.phrases if args.start == "transport" else None, args.sync_tempo)
        self._sync = Sync(self.playhead)
        self._following = [self._ports.listen(args.sync, self._sync.receive)] if args.sync else []
        if args.sync_osc is not None:
            self._following.append(self._listen_to_osc(args.sync_osc, stack))

    @property
    def ended(self) -> bool:
        return bool(self._by_key and self._by_key.ended and not self.phrases)

    @property
    def playing(self) -> bool:
        return time.perf_counter() < self._playing_until

    def start(self) -> None:
        if self._speaker:
            self._speaker.start()
        self._console.say(self.source.start())
        self._sync.update(time.perf_counter())
        if self.phrases:  # passes while the model loaded were not heard
            last = self.phrases[-1]
            last.begin = self.source.heard
            self.phrases.clear()
            self.phrases.extend([] if last.closed else [last])
        if self._following:
            self._console.say(f"Following the DAW on {' and '.join(self._following)}.")
        if self._by_key:
            self._by_key.start()
        self._console.say(f"{INVITATIONS[self._start]} Ctrl-C stops.")

    def listen(self, doing: str | None = None) -> None:
        """Take in all that has happened. Raises Unplugged."""
        for moment in self.source.read():
            if self._by_sound:
                self._by_sound.hear(moment, moment.time < self.source.deaf_until)
        self._sync.update(time.perf_counter())
        self._ports.check()
        self.source.forget((self.phrases[0].begin if self.phrases else self.source.heard) - KEPT)
        if self._speaker and self.phrases and self.playing:
            self._speaker.hush()
            self._playing_until = 0.0
            self.source.deaf_until = min(self.source.deaf_until, self.source.heard)
        self._console.warn_once(self.source.complaint())
        self._console.warn_once(self._speaker.complaint() if self._speaker else None)
        if self._console.due:
            idle = "playing" if self.playing else "waiting"
            self._console.draw(f"{self.source.meter()}  {doing or ('recording' if self.phrases else idle)}")

    def play(self, takes: Sequence[Path]) -> None:
        """Unless the next phrase has begun, which it would disturb."""
        if self._speaker and not self.phrases and not self._speaker.complaint():
            self._playing_until = self._speaker.play(takes)
            if self._bleeds:
                self.source.deaf_until = self._playing_until

    def _open_speaker(self, wanted: str | None, stack: ExitStack) -> Speaker | None:
        try:
            return (
                None if wanted and wanted.lower() == "none" else stack.enter_context(closing(Speaker(wanted)))
            )
        except CueLatchError as error:
            if wanted:
                raise
            self._console.warn(f"Takes will not be played. {error}")
            return None

    def _listen_to_osc(self, port: int, stack: ExitStack) -> str:
        try:
            udp = stack.enter_context(closing(UdpTransport(HOST, port)))
        except CueLatchError as error:
            raise CueLatchError(f"Cannot listen on port {port}; give --sync-osc a free one.") from error
        thread = threading.Thread(target=udp.serve, args=(self._sync,), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(udp.stop)
        return f"OSC port {udp.port}"
