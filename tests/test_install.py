"""`cuelatch install`, with stand-in script folders."""

import json
import subprocess
import sys

import pytest
from conftest import ROOT

from bridge.daws import DAWS, usual_folder


@pytest.fixture
def sources(tmp_path, monkeypatch):
    folder = tmp_path / "sources"
    for name in ("reaper_scripts/go.lua", "ardour_scripts/go.lua", "ableton_scripts/__init__.py"):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text('return "@CUELATCH_HOME@"' if name.endswith(".lua") else "")
    monkeypatch.setattr("bridge.installer.SOURCES", folder)
    return folder


@pytest.fixture
def root(tmp_path, sources):
    (tmp_path / "Zoë's 雨").mkdir()
    return tmp_path / "Zoë's 雨"


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.skipif(sys.platform == "win32", reason="the name is not allowed")
@pytest.mark.parametrize(
    ("daw", "script"), [("reaper", "Scripts/cuelatch/go.lua"), ("ardour", "scripts/go.lua")]
)
def test_a_lua_script_finds_the_module_and_paths_stay_text(cuelatch, lua, root, tmp_path, daw, script):
    mailbox = tmp_path / 'a"]] \\1 $(x)\n雨'
    assert cuelatch("install", daw, "--path", root, "--mailbox", mailbox, "--port", 9400).code == 0
    source = """
    local home = dofile(arg[1])
    local settings = dofile(home .. "/cuelatch_settings.lua")
    io.write(dofile(home .. "/cuelatch.lua").connect(settings).mailbox, "|", settings.port, "|")
    io.write(io.popen("printf '%s|' " .. settings.command_line):read("a"))"""
    words = lua(source, root / script).split("|")
    assert words[:2] + words[3:8] == [
        str(mailbox),
        "9400",
        "serve",
        "--port",
        "9400",
        "--mailbox",
        str(mailbox),
    ]


def test_lives_settings_hold_a_command_that_runs(cuelatch, root):
    assert "Control Surface" in cuelatch("install", "live", "--path", root).out
    settings = json.loads((root / "Remote Scripts/cuelatch/settings.json").read_bytes())
    assert settings["port"] == 9317
    assert b"usage: cuelatch serve" in subprocess.check_output([*settings["command"], "--help"])


@pytest.mark.skipif(sys.platform == "win32", reason="the name is not allowed")
def test_a_path_stays_text_in_lives_settings_and_a_model_gets_its_full_path(cuelatch, root, monkeypatch):
    (model := root / "'\"; $(x) `y` \\ \n雨").mkdir()
    monkeypatch.chdir(root)
    assert cuelatch("install", "live", "--path", root, "--model", model.name).code == 0
    settings = json.loads((root / "Remote Scripts/cuelatch/settings.json").read_text("ascii"))
    words = (
        subprocess.check_output(f"printf '%s|' {settings['command_line']}", shell=True).decode().split("|")
    )
    assert words[:-1] == settings["command"]
    assert settings["command"][-2:] == ["--model", str(model)]


@pytest.mark.parametrize("daw", DAWS)
def test_every_script_is_installed(cuelatch, tmp_path, daw):
    assert cuelatch("install", daw, "--path", tmp_path).code == 0
    source, folder = ROOT / DAWS[daw].source, tmp_path / DAWS[daw].scripts
    scripts = [path.relative_to(source) for kind in ("*.lua", "*.py") for path in source.rglob(kind)]
    assert scripts
    assert all(b"@CUELATCH_HOME@" not in (folder / name).read_bytes() for name in scripts)


def test_only_what_was_installed_is_replaced_or_removed(cuelatch, refusal, root, sources):
    (sources / "ardour_scripts/old.lua").touch()
    cuelatch("install", "ardour", "--path", root)
    (root / "scripts/mine.lua").write_text("mine")
    (sources / "ardour_scripts/old.lua").rename(sources / "ardour_scripts/mine.lua")
    assert "was not put there by cuelatch" in refusal("install", "ardour", "--path", root)
    (sources / "ardour_scripts/mine.lua").unlink()
    assert cuelatch("install", "ardour", "--path", root).code == 0
    assert not (root / "scripts/old.lua").exists()
    count = len(["go.lua", "cuelatch_settings.lua", *(ROOT / "bridge/lua").glob("*.lua")])
    assert f"Removed {count} files" in cuelatch("install", "ardour", "--path", root, "--uninstall").out
    assert listing(root) == ["scripts", "scripts/mine.lua"]
    again = refusal("install", "ardour", "--path", root, "--uninstall")
    assert again == f"cuelatch: There are no cuelatch scripts to remove in {root / 'scripts'}."


def test_uninstalling_leaves_live_no_empty_script(cuelatch, root):
    cuelatch("install", "live", "--path", root)
    (root / "Remote Scripts/cuelatch/__pycache__").mkdir()
    cuelatch("install", "live", "--path", root, "--uninstall")
    assert listing(root) == ["Remote Scripts"]


def test_a_missing_folder_is_named(refusal, tmp_path):
    path = tmp_path / "none"
    assert f"{path} does not exist; --path must be REAPER's" in refusal("install", "reaper", "--path", path)
    path.touch()
    assert f"{path} is not a folder" in refusal("install", "reaper", "--path", path)
    assert "User Library was not found; name it with --path" in refusal("install", "live")


@pytest.mark.parametrize(
    ("daw", "system", "expected"),
    [
        ("reaper", "win32", "AppData/Roaming/REAPER"),
        ("reaper", "darwin", "Library/Application Support/REAPER"),
        ("reaper", "linux", ".config/REAPER"),
        ("live", "win32", "Documents/Ableton/User Library"),
        ("live", "darwin", "Music/Ableton/User Library"),
        ("ardour", "win32", "AppData/Local/Ardour10"),
        ("ardour", "darwin", "Library/Preferences/Ardour10"),
        ("ardour", "linux", ".config/ardour10"),
    ],
)
def test_the_usual_folders(tmp_path, monkeypatch, daw, system, expected):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    monkeypatch.setattr("platformdirs.user_documents_path", lambda: tmp_path / "Documents")
    for name in ("APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in {expected, expected.replace("10", "8")}:
        (tmp_path / name).mkdir(parents=True)
    assert usual_folder(DAWS[daw], system) == tmp_path / expected


def test_install_says_when_an_older_bridge_would_still_answer(cuelatch, serve, tmp_path):
    bridge = serve()
    words = ("install", "reaper", "--path", tmp_path, "--mailbox", bridge.mailbox)
    assert f"1. Run `cuelatch serve --stop --mailbox {bridge.mailbox}`" in cuelatch(*words).out
    bridge.stop()
    result = cuelatch(*words)
    assert result.code == 0
    assert "is running" not in result.out
    assert "`cuelatch serve --stop` stops it" in cuelatch(*words[:4]).out
