"""The settings file: lines of `name = value`, which people edit by hand.

It is not TOML, where the backslashes of a Windows path are escapes, and configparser would lose its comments.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.errors import CueLatchError
from engine.files import data_folder, read_limited, write_whole

FORMAT = "1"
MAX_BYTES = 1_000_000
BUILT_IN = "built-in"
HOST, PORT = "127.0.0.1", 9317
BLANK = f"""\
# Settings of cuelatch. Take the # from the start of a line to use it; an option overrides it.
format = {FORMAT}

model = {BUILT_IN}
# device = cpu
# adapter = ~/my sounds.safetensors

# After changing the port or the mailbox, run cuelatch install again.
# port = {PORT}
# mailbox = ~/cuelatch/mailbox
# takes-dir = ~/Music/cuelatch
"""
ENTRY = re.compile(r"([\w\s-]+)[=:](.*)")
QUOTED = re.compile(r"""(?:"(.*?)"|'(.*?)'|[“„](.*?)[”“]|\u2018(.*?)\u2019)\s*(?:[#;].*)?""")


@dataclass(frozen=True)
class Settings:
    mailbox: Path
    takes_dir: Path
    port: int = PORT
    model: str = BUILT_IN
    device: str | None = None
    adapter: str | None = None


def at_home(text: str) -> str:
    """Expand a leading ~, as Windows' shells do not."""
    return os.path.expanduser(text)  # noqa: PTH111, as Path's raises at a user who is unknown


def settings_path() -> Path:
    from platformdirs import user_config_path

    folder = data_folder() if os.environ.get("CUELATCH_DATA") else user_config_path("cuelatch", False)
    return folder / "settings.txt"


def default_settings() -> Settings:
    return Settings(data_folder() / "mailbox", data_folder() / "takes")


def read_settings() -> Settings:
    values = {name: value for name, (_, value) in _entries(_lines()).items() if name != "format"}
    return Settings(**vars(default_settings()) | values)


def set_default_model(model: str) -> str | None:
    """Other lines stay as they are, but for the last model's adapter, which is commented out and returned."""
    line = f'model = "{model}"'
    if line.splitlines() != [line] or re.search(r'"\s*[#;]|[\ud800-\udfff]', model):
        raise CueLatchError(f"The name {model!r} cannot be written in {settings_path()}; rename its folder.")
    lines = _lines() or BLANK.splitlines(keepends=True)
    entries, adapter = _entries(lines), None
    place, before = entries.get("model", (None, BUILT_IN))
    if model != before and entries.get("adapter", (0, "none"))[1] != "none":
        index, adapter = entries["adapter"]
        lines[index] = f"# {lines[index]}"
    ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
    if place is None:
        lines[-1] = lines[-1].rstrip("\r\n") + ending
        lines.append(line + ending)
    else:
        _, comment = _split(re.split("[=:]", lines[place], maxsplit=1)[1].strip())
        lines[place] = line + comment + ending
    write_whole(settings_path().resolve(), "".join(lines).encode())  # through a link, and not over it
    return adapter


def _lines() -> list[str]:
    path = settings_path()
    if not os.path.lexists(path):
        return []
    try:
        return read_limited(path, MAX_BYTES).decode("utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise CueLatchError(f"{path} is not UTF-8 text; save it again with that encoding.") from None


def _entries(lines: list[str]) -> dict[str, tuple[int, Any]]:
    """The index of each setting's line, and its value. An empty value is as good as none."""
    entries: dict[str, tuple[int, Any]] = {}
    for index, line in enumerate(map(str.strip, lines)):
        if not line or line[0] in "#;":
            continue
        try:
            name, text = _entry(line)
            if text and name in entries:
                raise ValueError(f"it repeats the setting of line {entries[name][0] + 1}")
            if text:
                entries[name] = index, READERS[name](text)
        except ValueError as error:
            raise CueLatchError(f"Line {index + 1} of {settings_path()} cannot be used: {error}.") from None
    return entries


def _entry(line: str) -> tuple[str, str]:
    if not (match := ENTRY.fullmatch(line)):
        raise ValueError(f"{line!r:.60} is neither name = value nor a comment, which starts with #")
    name = "_".join(re.findall(r"[^\W_]+", match[1].lower()))
    if name not in READERS:
        known = ", ".join(READERS).replace("_", "-")
        raise ValueError(f"there is no setting {match[1].strip()!r:.60}, only {known}")
    return name, _split(match[2].strip())[0]


def _split(text: str) -> tuple[str, str]:
    """A value without its quotes, and the comment after it."""
    if quoted := QUOTED.fullmatch(text):
        group = quoted.lastindex or 0
        return quoted[group], text[quoted.end(group) + 1 :]
    if text.startswith(tuple("\"'“„\u2018")):
        raise ValueError("its quotes do not enclose the whole value")
    if not (mark := re.search(r"(?:^|\s)[#;](\S)?", text)):
        return text, ""
    value = text[: mark.start()].rstrip()
    if mark[1] and re.search(r"[/\\]", value):  # as in D:\Takes #2
        raise ValueError(f"{text[mark.start() :].strip()!r:.60} may be a comment; put the path in quotes")
    return value, text[len(value) :]


def _format(text: str) -> str:
    if text != FORMAT:
        raise ValueError(f"this version of cuelatch reads format {FORMAT}, not {text!r:.60}")
    return text


def _path(text: str) -> Path:
    path = Path(at_home(text))
    if not path.is_absolute() or "\0" in text:
        raise ValueError(f"{text!r:.200} is not a full path on this system, nor one that starts with ~")
    return path


def _model(text: str) -> str:
    if re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", text):  # a name of ours, or one on the hub
        return text if "/" in text else text.lower()
    return str(_path(text))


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", text.lower()):
        raise ValueError(f"the device is auto, cpu, mps, cuda or cuda:N, not {text!r:.60}")
    return text.lower()


def _port(text: str) -> int:
    if not (re.fullmatch(r"\d{1,5}", text) and 1 <= int(text) <= 65_535):
        raise ValueError(f"the port is a whole number from 1 to 65535, not {text!r:.60}")
    return int(text)


READERS: dict[str, Callable[[str], Any]] = {
    "format": _format,
    "model": _model,
    "device": _device,
    "adapter": lambda text: "none" if text.lower() == "none" else str(_path(text)),
    "port": _port,
    "mailbox": _path,
    "takes_dir": _path,
}
