"""Copies a DAW's scripts into place, with their settings and a list of what was put there."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import sys
from contextlib import suppress
from importlib.metadata import files, version
from pathlib import Path
from typing import Any

from bridge.daws import Daw
from bridge.osc.link import read_token
from bridge.osc.mailbox import create_mailbox
from bridge.osc.relay import parse_address
from bridge.places import BRIDGE_OPTIONS
from bridge.receipts import Receipt, discard_receipt, keep_receipt
from engine.cue import check_range
from engine.errors import CueLatchError
from engine.files import explained, read_limited, write_whole
from engine.marks import mark
from engine.shell import command_line

SOURCES = Path(__file__).parents[1]  # the checkout, or site-packages
LUA_MODULE = Path(__file__).parent / "lua" / "cuelatch.lua"
HOME_MARK = b'"@CUELATCH_HOME@"'  # Ardour keeps a script's code but not its path, so the path is written in
MANIFEST = "installed.txt"


def option_words(args: argparse.Namespace) -> list[str]:
    given = ((name.replace("_", "-"), getattr(args, name)) for name in BRIDGE_OPTIONS)
    return [word for name, x in given if x for word in (f"--{name}", str(x))]


def install(daw: Daw, root: Path, given: argparse.Namespace, args: argparse.Namespace) -> None:
    """`given` holds the options as typed, and `args` has the settings filled in.

    The scripts start the bridge with the port and mailbox at which they look for it. Other settings are
    left for the bridge to read, so that a change to them needs no new install.
    """
    check_range("The port", args.port, 1, 65_535)
    if args.remote:  # a fault shows now, not when a DAW starts the relay out of sight
        parse_address(args.remote)
        read_token(args.token_file)
    elif args.token_file:
        raise CueLatchError("The scripts use --token-file only together with --remote.")
    pinned = argparse.Namespace(**vars(given) | {"port": args.port, "mailbox": args.mailbox})
    if os.environ.get("CUELATCH_DATA"):  # which a DAW may not see
        pinned.takes_dir = args.takes_dir
    command = [_program(), "serve", *option_words(pinned)]
    folder = root / daw.scripts
    home = folder / daw.home
    before = _installed(daw, root)
    with explained(f"install in {folder}"):
        sources = _sources(daw)
        for name in [*sources, *(Path(daw.home, name) for name in _extras(daw, command, args))]:
            if (folder / name).exists() and folder / name not in before:
                raise CueLatchError(f"{folder / name} was not put there by cuelatch; move it away first.")
        create_mailbox(args.mailbox)
        home.mkdir(parents=True, exist_ok=True)  # both must exist to have short names on Windows
        contents = {home / name: data for name, data in _extras(daw, command, args).items()}
        for name, data in sources.items():
            contents[folder / name] = data.replace(HOME_MARK, _lua(_for_lua(home)).encode())
        _note(daw, root, before | set(contents))  # first, so that an install cut short can be removed
        for path, data in contents.items():
            write_whole(path, data)
        _remove(before - set(contents), folder)
        _note(daw, root, set(contents))
    receipt = Receipt(
        daw.name, str(root), edition(daw), command[0], args.port, str(args.mailbox), option_words(given)
    )
    keep_receipt(receipt)


def uninstall(daw: Daw, root: Path) -> int:
    """Returns how many files were removed."""
    if not (installed := _installed(daw, root)):
        raise CueLatchError(f"There are no cuelatch scripts to remove in {root / daw.scripts}.")
    with explained(f"remove the scripts from {root / daw.scripts}"):
        _remove(installed, root / daw.scripts)
        _remove({_manifest(daw, root)}, _manifest(daw, root).parents[1])
        discard_receipt(daw.name, root)
    return len(installed)


def missing_files(daw: Daw, root: Path) -> list[Path] | None:
    """None where nothing is installed."""
    installed = _installed(daw, root)
    return sorted(path for path in installed if not path.is_file()) if installed else None


def edition(daw: Daw) -> str:
    """Changes whenever the scripts do, as the version does not between two commits."""
    contents = sorted((name.as_posix(), data) for name, data in _sources(daw).items())
    return mark([version("cuelatch"), contents])


def _sources(daw: Daw) -> dict[Path, bytes]:
    source = SOURCES / daw.source
    names = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
    wanted = [name for name in names if not any(part.startswith((".", "__pycache__")) for part in name.parts)]
    if not wanted:
        raise CueLatchError(f"This copy of cuelatch has no scripts for {daw.name}.")
    modules = LUA_MODULE.parent.glob("*.lua") if daw.lua else ()
    paths = {name: source / name for name in wanted} | {Path(daw.home, path.name): path for path in modules}
    return {name: path.read_bytes() for name, path in paths.items()}


def _extras(daw: Daw, command: list[str], args: argparse.Namespace) -> dict[str, bytes]:
    settings = {
        "version": version("cuelatch"),
        "port": args.port,
        "mailbox": _for_lua(args.mailbox),
        "command": command,
        "command_line": command_line(command),
    }
    if not daw.lua:
        return {"settings.json": json.dumps(settings, indent=2).encode()}
    lines = "".join(f"  {name} = {_lua(value)},\n" for name, value in settings.items())
    table = f"-- Written by cuelatch install.\nreturn {{\n{lines}}}\n"
    return {"cuelatch_settings.lua": table.encode()}


def _program() -> str:
    """This installation's `cuelatch`, in full, since a DAW does not see the shell's PATH."""
    for file in files("cuelatch") or []:
        if file.name in ("cuelatch", "cuelatch.exe"):
            return str(Path(str(file.locate())).resolve())
    raise CueLatchError("The cuelatch command is missing from this installation; install the package again.")


def _lua(value: Any) -> str:
    if isinstance(value, list):
        return f"{{ {', '.join(map(_lua, value))} }}"
    if isinstance(value, str):
        escaped = re.sub(
            rb'[^ -~]|["\\]', lambda byte: b"\\%03d" % ord(byte[0]), value.encode(errors="surrogateescape")
        )
        return f'"{escaped.decode()}"'
    return str(value)


def _for_lua(path: Path) -> str:
    """Plain Lua on Windows opens files by the ANSI code page, so it gets the 8.3 name where there is one."""
    if sys.platform == "win32" and not str(path).isascii():
        import ctypes

        short = ctypes.create_unicode_buffer(32_768)
        if ctypes.windll.kernel32.GetShortPathNameW(str(path), short, len(short)):
            return short.value
    return str(path)


def _manifest(daw: Daw, root: Path) -> Path:
    return root / daw.scripts / daw.home / MANIFEST


def _installed(daw: Daw, root: Path) -> set[Path]:
    if not _manifest(daw, root).exists():
        return set()
    names = map(Path, read_limited(_manifest(daw, root), 1_000_000).decode(errors="replace").splitlines())
    return {
        root / daw.scripts / name
        for name in names
        if name.name and not name.anchor and ".." not in name.parts
    }


def _note(daw: Daw, root: Path, paths: set[Path]) -> None:
    names = sorted(path.relative_to(root / daw.scripts).as_posix() for path in paths)
    write_whole(_manifest(daw, root), "".join(f"{name}\n" for name in names).encode())


def _remove(paths: set[Path], top: Path) -> None:
    """Remove files, and the folders below `top` that this leaves empty."""
    for path in paths:
        path.unlink(missing_ok=True)
        if path.suffix == ".py":  # Live compiles what it loads
            shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
        with suppress(OSError):
            for folder in path.parents[: len(path.relative_to(top).parts) - 1]:
                folder.rmdir()
