"""`cuelatch serve`"""

from __future__ import annotations

import argparse
import signal
from contextlib import suppress

from bridge.places import add_bridge_options, settle_bridge_options
from engine.settings import HOST

HELP = "keep the model warm and render the cues that arrive over OSC"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", default=HOST, help="address to listen on; any but loopback needs --token-file"
    )
    parser.add_argument(
        "--stop", action="store_true", help="stop the bridge that is running, such as one that a DAW started"
    )
    add_bridge_options(parser)


def run(args: argparse.Namespace) -> None:
    from bridge.osc.mailbox import stop_bridge

    settle_bridge_options(args)
    if args.stop:
        stop_bridge(args.mailbox)
        print("The bridge has stopped.")
    else:
        _serve(args)


def _serve(args: argparse.Namespace) -> None:
    import logging
    import time

    from bridge.server import open_bridge

    stopping = False

    def stop(*_: object) -> None:
        """Interrupts once, since a second time would cut the shutdown short. A further Ctrl-C kills."""
        nonlocal stopping
        if not stopping:
            stopping = True
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            raise KeyboardInterrupt

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("bridge").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with (
        suppress(KeyboardInterrupt),
        open_bridge(args, lambda: signal.raise_signal(signal.SIGTERM)) as summary,
    ):
        print(summary)
        print(f"The mailbox is {args.mailbox}.")
        print(f"Takes go to {args.takes_dir}. Ctrl-C stops the bridge.", flush=True)
        while not stopping:  # a library that was loading may have swallowed the interrupt
            time.sleep(0.2)  # a signal that lands on another thread is noticed only on waking
