"""The options that `serve`, `install` and `doctor` share, and the settings behind options left out."""

from __future__ import annotations

import argparse
from pathlib import Path

from bridge.options import add_model_options
from engine.errors import CueLatchError
from engine.settings import BUILT_IN, PORT, Settings, at_home, read_settings

BRIDGE_OPTIONS = ("port", "mailbox", "takes_dir", "remote", "token_file", "model", "device", "adapter")


def full_path(text: str) -> Path:
    return Path(at_home(text)).absolute()


def full_model(model: str) -> str:
    """A name that means the same in any working folder."""
    folder = full_path(model)
    return str(folder.resolve()) if model != BUILT_IN and folder.is_dir() else model


def add_bridge_options(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--port", type=int, help=f"UDP and TCP port (default {PORT})")
    add("--mailbox", type=full_path, metavar="FOLDER", help="where Lua hosts leave cues (default: user data)")
    add("--takes-dir", type=full_path, metavar="FOLDER", help="where takes go (default: user data)")
    add("--remote", metavar="HOST[:PORT]", help="load no model, and relay cues to the bridge on that machine")
    add("--token-file", type=full_path, metavar="FILE", help="the secret shared with another machine")
    add_model_options(parser)


def settle_model_options(args: argparse.Namespace, settings: Settings) -> None:
    """The engine looks up the default model itself. The adapter that is set fits only that model."""
    args.model = args.model and at_home(args.model)
    args.device = args.device or settings.device
    if "adapter" in args and (not args.model or full_model(args.model) == full_model(settings.model)):
        args.adapter = args.adapter or settings.adapter


def settle_bridge_options(args: argparse.Namespace, settings: Settings | None = None) -> None:
    """Fill in what was left out, and refuse options that do not go together."""
    settings = settings or read_settings()
    args.port = settings.port if args.port is None else args.port
    args.mailbox = args.mailbox or settings.mailbox
    args.takes_dir = args.takes_dir or settings.takes_dir
    if args.remote and not args.token_file:
        raise CueLatchError("--remote needs --token-file, with a copy of the engine's token file.")
    if args.remote and (args.model or args.device or args.adapter):
        raise CueLatchError(
            "With --remote, give --model, --device and --adapter to the bridge on the engine's machine."
        )
    if not args.remote:
        settle_model_options(args, settings)
