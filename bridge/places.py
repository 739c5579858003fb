"""Where a bridge is found: the options that `serve` and `install` share, and their defaults."""

from __future__ import annotations

import argparse
from pathlib import Path

from bridge.options import add_model_options
from engine.errors import CueLatchError
from engine.files import data_folder

PORT = 9317
BRIDGE_OPTIONS = ("port", "mailbox", "takes_dir", "remote", "token_file", "model", "device", "adapter")


def full_path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def add_bridge_options(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--port", type=int, default=PORT, help=f"UDP and TCP port (default {PORT})")
    add("--mailbox", type=full_path, metavar="FOLDER", help="where Lua hosts leave cues (default: user data)")
    add("--takes-dir", type=full_path, metavar="FOLDER", help="where takes go (default: user data)")
    add("--remote", metavar="HOST[:PORT]", help="load no model, and relay cues to the bridge on that machine")
    add("--token-file", type=full_path, metavar="FILE", help="the secret shared with another machine")
    add_model_options(parser)


def settle_bridge_options(args: argparse.Namespace) -> None:
    """Fill in the folders, and refuse options that do not go together."""
    args.mailbox = args.mailbox or data_folder() / "mailbox"
    args.takes_dir = args.takes_dir or data_folder() / "takes"
    if args.remote and not args.token_file:
        raise CueLatchError("--remote needs --token-file, with a copy of the engine's token file.")
    if args.remote and (args.model or args.device or args.adapter):
        raise CueLatchError(
            "With --remote, give --model, --device and --adapter to the bridge on the engine's machine."
        )
