"""`cuelatch perform`"""

from __future__ import annotations

import argparse
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING

from bridge.lanes import Request, make_request
from bridge.options import (
    FOLLOW,
    PALETTE_OPTIONS,
    TAKE_OPTIONS,
    TIMBRE,
    Option,
    add_model_options,
    add_options,
    read_tempo,
    within,
)
from bridge.places import full_path
from bridge.readers.sounds import read_sounds
from engine.cue import MAX_SECONDS, MAX_TOTAL_SECONDS
from engine.errors import CueLatchError

if TYPE_CHECKING:
    from bridge.perform.source import Performance

HELP = "perform into a microphone or on a MIDI instrument, and hear each phrase as the prompt's sound"
PAUSE = 0.8
DEVICES = (
    Option("list", bool, "", "", "show the sound devices and MIDI ports"),
    Option("input", str, "NAME|N", "text", "the sound input (default: the system's)"),
    Option(
        "input-channel",
        within(int, "The input channel", 1, 1024),
        "N",
        "a whole number",
        "its channel (default 1)",
    ),
    Option("midi-input", str, "NAME|N", "text", "a MIDI port to play on instead, or virtual to make one"),
    Option("speaker", str, "NAME|N", "text", "where takes are played, or none (default: the system's)"),
    Option("headphones", bool, "", "", "the microphone cannot hear takes, so a new phrase may cut one short"),
    Option(
        "latency",
        within(float, "The latency", -1000, 1000, " ms"),
        "MS",
        "milliseconds",
        "how late the input arrives (default: as the device reports)",
    ),
)
PHRASES = (
    Option(
        "pause",
        within(float, "The pause", 0.25, 60, " s"),
        "S",
        "seconds",
        f"the silence that ends a phrase (default {PAUSE})",
    ),
    Option(
        "threshold",
        within(float, "The threshold", -100, 0, " dBFS"),
        "DB",
        "a level in dBFS",
        "the level that counts as sound (default: follows the room's noise)",
    ),
    Option(
        "phrases",
        within(int, "The number of phrases", 1, 100_000),
        "N",
        "a whole number",
        "stop after this many",
    ),
    Option("sync", str, "NAME|N", "text", "the MIDI port with the DAW's timecode, clock or MMC, or virtual"),
    Option(
        "sync-osc", within(int, "The port", 0, 65_535), "PORT", "a port number", "or where REAPER sends OSC"
    ),
    Option(
        "sync-tempo",
        read_tempo,
        "BPM",
        "a number",
        "turns a MIDI clock's position into seconds (default: measured)",
    ),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", metavar="PROMPT", nargs="?", help='the sound, such as "dog barking"')
    parser.add_argument(
        "-o", "--output", type=full_path, default=".", metavar="FOLDER", help="for takes (default: this one)"
    )
    add_options(parser.add_argument_group("devices"), DEVICES)
    group = parser.add_argument_group("phrases")
    group.add_argument(
        "--start",
        choices=("sound", "key", "transport"),
        default="sound",
        help="what starts one (default sound)",
    )
    add_options(group, PHRASES)
    group = parser.add_argument_group("takes")
    add_options(group, (FOLLOW, TIMBRE, *PALETTE_OPTIONS, *TAKE_OPTIONS))
    add_model_options(group)
    parser.set_defaults(pause=PAUSE)


def run(args: argparse.Namespace) -> None:
    if args.list:
        from bridge.perform.devices import listing

        print(*listing(), sep="\n")
        return
    if args.prompt is None:
        raise CueLatchError('Name a sound to perform, such as "dog barking", or ask for --list.')
    if args.midi_input and (args.input or args.input_channel or args.threshold is not None):
        raise CueLatchError(
            "--input, --input-channel and --threshold are for a microphone, not --midi-input."
        )
    if args.start == "transport" and not args.sync and args.sync_osc is None:
        raise CueLatchError("--start transport needs --sync or --sync-osc, to hear the DAW on.")
    if args.output.suffix.lower() == ".wav":
        raise CueLatchError("Each phrase gets its own take, so the output must be a folder.")
    with ExitStack() as stack:
        _perform(args, _requests(args), stack)


def _requests(args: argparse.Namespace) -> Callable[[Performance], Request]:
    timbre = read_sounds(vars(args), None).get("timbre")

    def request(played: Performance) -> Request:
        asked = replace(played.asked, timbre=timbre)
        made = make_request(args.prompt, played.seconds, played.found, asked, {**vars(args), "start": None})
        return replace(made, notices=played.notices + made.notices)

    return request


def _perform(args: argparse.Namespace, request: Callable[[Performance], Request], stack: ExitStack) -> None:
    from bridge.perform.console import Console
    from bridge.perform.keeper import Keeper
    from bridge.perform.session import Session
    from bridge.perform.stage import Stage
    from bridge.scoring import Scorer
    from bridge.takes import Destination

    console = Console()
    stage = Stage(args, console, stack)
    cue = request(stage.source.rehearsal()).cue
    Destination(args.output).create()

    from engine.render import Renderer

    renderer = Renderer(args.model, args.device, args.adapter)
    renderer.render(cue, lambda fraction: None)  # pays for the first call, and for the prompt
    longest = int(min(MAX_SECONDS, MAX_TOTAL_SECONDS / cue.takes - cue.tail))
    scorer = stack.enter_context(closing(Scorer()))
    keeper = Keeper(args.output, cue.prompt, stage.source.suffix, console)
    session = Session(stage, keeper, console, renderer, request, scorer.submit, longest)

    def stop(*_: object) -> None:
        """The session ends at its next look at the input. A second Ctrl-C does not wait for that."""
        session.stopping = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            stack.callback(signal.signal, number, signal.signal(number, stop))
    stage.start()
    session.run(args.phrases)
    if not session.stopping:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        scorer.finish()
