"""Where each DAW keeps its scripts, on each system."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from engine.errors import CueLatchError


@dataclass(frozen=True)
class Daw:
    name: str
    source: str  # our folder of scripts, beside the `bridge` package
    root: str  # what the DAW calls the folder that --path names
    scripts: str  # where the files of `source` go, under the root
    home: str  # where the settings and the shared Lua module go, under `scripts`
    lua: bool
    steps: tuple[str, ...]


DAWS = {
    "reaper": Daw(
        name="REAPER",
        source="reaper_scripts",
        root="resource folder",
        scripts="Scripts/cuelatch",
        home=".",
        lua=True,
        steps=(
            'In REAPER, run the action "ReaScript: Run ReaScript" and choose Scripts/cuelatch/setup.lua.',
            "Give the render action a shortcut.",
        ),
    ),
    "live": Daw(
        name="Live",
        source="ableton_scripts",
        root="User Library",
        scripts="Remote Scripts/cuelatch",
        home=".",
        lua=False,
        steps=(
            "Restart Live.",
            "In Live's MIDI settings, choose cuelatch as a Control Surface. It needs no input or output.",
            'Name a clip after a sound and end the name with "!", as in: bowed cello!',
            "For a shortcut, name a track cuelatch and map a key or a MIDI button to its Track Activator.",
        ),
    ),
    "ardour": Daw(
        name="Ardour",
        source="ardour_scripts",
        root="configuration folder",
        scripts="scripts",
        home="cuelatch",
        lua=True,
        steps=(
            "Restart Ardour, and open Edit > Lua Scripts > Script Manager.",
            "Under Action Scripts add cuelatch's render and settings, and any of its others that you want.",
            "Under Action Hooks add its hook.",
            "In Window > Keyboard Shortcuts, give the render action a key.",
        ),
    ),
}


def locate(daw: Daw, given: Path | None) -> Path:
    if given and not given.is_dir():
        fault = "is not a folder" if given.exists() else "does not exist"
        raise CueLatchError(f"{given} {fault}; --path must be {daw.name}'s {daw.root}.")
    root = given or usual_folder(daw, sys.platform)
    if not (root and root.is_dir()):
        place = f" at {root}" if root else ""
        raise CueLatchError(f"{daw.name}'s {daw.root} was not found{place}; name it with --path.")
    return root


def usual_folder(daw: Daw, system: str) -> Path | None:
    home = Path.home()
    if system == "win32":
        reaper = _folder("APPDATA", home / "AppData/Roaming")
        ardour = _folder("LOCALAPPDATA", home / "AppData/Local")
        from platformdirs import user_documents_path

        live = user_documents_path()
    elif system == "darwin":
        reaper = home / "Library/Application Support"
        ardour = home / "Library/Preferences"
        live = home / "Music"
    else:
        reaper = ardour = _folder("XDG_CONFIG_HOME", home / ".config")
        live = None
    if daw.name == "REAPER":
        return reaper / "REAPER"
    if daw.name == "Live":
        return live / "Ableton/User Library" if live else None
    versions = {int(path.name[6:]): path for path in ardour.glob("[Aa]rdour*") if path.name[6:].isdecimal()}
    return versions[max(versions)] if versions else None


def _folder(variable: str, otherwise: Path) -> Path:
    return Path(os.environ.get(variable) or otherwise)
