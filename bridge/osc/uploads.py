"""A relay's part in a cue with recordings: it reads them here, since the engine opens no file."""

from __future__ import annotations

from typing import Any

from pythonosc.osc_message import OscMessage

from bridge.options import CHANGE_OPTIONS, SOUND_OPTIONS, client_setting
from bridge.osc import link, protocol
from bridge.readers.sounds import read_client_files
from engine.cue import check_seconds
from engine.errors import CueLatchError

NAMES = {"tail", *(option.name for option in SOUND_OPTIONS + CHANGE_OPTIONS)}
WATCHED = {f"{protocol.PREFIX}cue/{name}" for name in ("new", "set", "render")}


class Uploads:
    """Watches the messages of one id go by."""

    def __init__(self) -> None:
        self._header: tuple[str, float] | None = None
        self._options: dict[str, Any] = {}
        self._seen: set[tuple[str, Any]] = set()  # the engine ignores a repeated message
        self._sent = False

    def before(self, raw: OscMessage) -> list[bytes]:
        """The packets that must reach the engine ahead of this message."""
        if raw.address not in WATCHED:
            return []
        try:
            message = protocol.check(raw)
            if message.name != "cue/render":
                self._note(message.fields)
                return []
        except CueLatchError:  # the engine will say what is wrong with it
            return []
        if self._sent or not self._header:
            return []
        sounds, origin = read_client_files(self._options, self._header[1])
        self._sent = True
        return list(link.upload(message.fields["id"], sounds, origin))

    def _note(self, fields: dict[str, Any]) -> None:
        if "prompt" in fields:
            if fields["seconds"]:
                check_seconds(fields["seconds"])
            header = fields["prompt"], fields["seconds"]
            if self._header not in (None, header):  # the id now names another cue
                self._options, self._seen, self._sent = {}, set(), False
            self._header = header
        elif fields["name"] in NAMES:
            setting = client_setting(fields["name"], fields["setting"])
            if setting not in self._seen:
                self._seen.add(setting)
                self._options.update([setting])
                self._sent = False
