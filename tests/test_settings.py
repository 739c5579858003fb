"""The settings file, as people type and save it."""

import json
import sys
from pathlib import Path

import pytest
from conftest import StandInRenderer, render_with
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bridge.cli import main
from engine.errors import CueLatchError
from engine.settings import BLANK, Settings, read_settings, set_default_model, settings_path

HOME = Path.home()
CLEAN = "model = built-in\ndevice = cuda:1\nport = 9400\ntakes-dir = ~/My takes\nadapter = none\n"
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("CUELATCH_DATA", str(tmp_path))
    return tmp_path / "settings.txt"


@pytest.fixture
def loaded(monkeypatch):
    """The model, device and adapter that the engine is asked for."""
    monkeypatch.setattr("bridge.takes.score_take", lambda *_: [])
    return render_with(StandInRenderer(), monkeypatch).loads


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.upper().replace("MY TAKES", "My takes"),
        CLEAN.replace(" = ", ":").replace("takes-dir", "Takes dir"),
        CLEAN.replace(" = ", "\t=\xa0").replace("\n", " \n\n  ").replace("takes-dir", "--takes_dir"),
        CLEAN.replace("= ", '= "').replace("\n", '" # "mine"\n'),
        CLEAN.replace("= ", "= '").replace("\n", "'\n"),
        CLEAN.replace("= ", "= “").replace("\n", "”\n"),
        CLEAN.replace("\n", "  ; why\n# port = 1\n").replace("9400", "9400 #mine"),
        CLEAN + "format = 1\nmailbox =\nport = # none\n",
    ],
)
def test_however_it_is_typed_it_reads_the_same(file, text):
    file.write_bytes(text.encode())
    expected = Settings(file.parent / "mailbox", HOME / "My takes", 9400, "built-in", "cuda:1", "none")
    assert read_settings() == expected


@pytest.mark.parametrize("quote", ["", '"', "'"])
def test_a_backslash_is_no_escape(file, quote):
    path = file.parent / r"takes\new\Users#1;%x%"
    file.write_text(f"takes-dir = {quote}{path}{quote}")
    assert read_settings().takes_dir == path


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("prot = 9400", "no setting 'prot', only format, model, device, adapter, port, mailbox, takes-dir"),
        ("port 9400", "neither name = value nor a comment"),
        ("[reaper]", "neither name = value nor a comment"),
        ("port = 9,400", "whole number from 1 to 65535"),
        ("port = 0", "whole number from 1 to 65535"),
        ("device = gpu", "auto, cpu, mps, cuda or cuda:N"),
        ("mailbox = mail", "not a full path"),
        ("adapter = ~nobody-at-all/a", "not a full path"),
        ("model = ./mine", "not a full path"),
        ("mailbox = ~/Takes #2", "'#2' may be a comment; put the path in quotes"),
        ('mailbox = "~/mail', "quotes do not enclose"),
        ("FORMAT = 1", "repeats the setting of line 1"),
    ],
)
def test_a_line_that_cannot_be_used_is_named(file, refusal, line, cause):
    file.write_text(f"format = 1\n{line}\n")
    said = refusal("render", "rain", "-o", file.parent)
    assert f"Line 2 of {file}" in said
    assert cause in said


def test_a_file_that_cannot_be_read_is_named_and_left_alone(file, refusal, cuelatch):
    for data, cause in ((CLEAN.encode("utf-16"), "not UTF-8"), (b"format = 2", "reads format 1")):
        file.write_bytes(data)
        assert cause in refusal("prepare", "built-in")
        assert file.read_bytes() == data
    assert cuelatch("lanes", "--hits", 1).code == 0


@reusing_files
@given(st.text(st.sampled_from("\n=:\"'“”#; ~/\\\0²9") | st.characters(codec="utf-8")), st.data())
def test_any_text_is_read_or_refused(file, text, data):
    name = data.draw(st.sampled_from(["", "model=", "port=", "mailbox=", "adapter=/", "device="]))
    file.write_bytes((name + text).encode())
    try:
        found = read_settings()
    except CueLatchError as error:
        assert str(file) in str(error)
    else:
        assert found.mailbox.is_absolute() and 1 <= found.port <= 65_535


def test_the_usual_place(monkeypatch):
    from platformdirs import user_config_path

    monkeypatch.delenv("CUELATCH_DATA")
    assert settings_path() == user_config_path("cuelatch", appauthor=False) / "settings.txt"


def test_options_override_settings_and_an_adapter_stays_with_its_model(file, cuelatch, loaded):
    adapter = str(file.with_name("mine.safetensors"))
    file.write_text(f"device = mps\nadapter = {adapter}")
    for words in ((), ("--device", "cpu", "--adapter", "none"), ("--model", "built-in"), ("--model", "a/b")):
        assert cuelatch("render", "rain", "--seconds", 0.1, "-o", file.parent, *words).code == 0
    assert loaded == [
        (None, "mps", adapter),
        (None, "cpu", "none"),
        ("built-in", "mps", adapter),
        ("a/b", "mps", None),
    ]


@pytest.mark.parametrize("words", ["perform", "evaluate", "finetune", "prepare x", "train x --corpus y"])
def test_every_command_with_a_device_takes_the_one_that_is_set(file, monkeypatch, words):
    file.write_text("device = cuda:3")
    seen = []
    monkeypatch.setattr(f"bridge.cli.{words.split()[0]}.run", seen.append)
    assert main(words.split()) == 0
    assert seen[0].device == "cuda:3"


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(monkeypatch):
    seen = []
    monkeypatch.setattr("bridge.cli.train.run", seen.append)
    assert main(["train", "~/model", "--corpus", "~/sounds"]) == 0
    assert (Path(seen[0].model), seen[0].corpus) == (HOME / "model", HOME / "sounds")


def test_the_bridge_and_the_scripts_agree(file, cuelatch, monkeypatch):
    monkeypatch.delenv("CUELATCH_DATA")
    monkeypatch.setattr("platformdirs.user_config_path", lambda *_: file.parent)
    monkeypatch.setattr("platformdirs.user_data_dir", lambda *_, **__: str(file.parent))
    mail, takes = file.with_name("mail"), file.with_name("out")
    file.write_text(f"port = 9411\nmailbox = {mail}\ntakes-dir = {takes}\ndevice = cpu")
    assert cuelatch("install", "live", "--path", file.parent).code == 0
    script = json.loads((file.parent / "Remote Scripts/cuelatch/settings.json").read_bytes())
    assert (script["port"], script["mailbox"]) == (9411, str(mail))

    served = []
    monkeypatch.setattr("bridge.cli.serve._serve", served.append)
    main(["serve"])
    file.write_text("port = 9412\ndevice = mps")
    main(script["command"][1:])
    main(["serve", "--remote", "127.0.0.1", "--token-file", "token", "--port", "0"])
    assert [(args.port, args.mailbox, args.takes_dir, args.device) for args in served] == [
        (9411, mail, takes, "cpu"),
        (9411, mail, file.with_name("takes"), "mps"),
        (0, file.with_name("mailbox"), file.with_name("takes"), None),
    ]


def test_prepare_changes_the_model_and_keeps_the_rest(file, cuelatch):
    file.write_bytes("# Zoë's\r\nModel: a/b  # big\r\nadapter = ~/a\r\nport=9400".encode())
    assert "its setting is now a comment" in cuelatch("prepare", "built-in").out
    expected = '# Zoë\'s\r\nmodel = "built-in"  # big\r\n# adapter = ~/a\r\nport=9400'
    assert file.read_bytes() == expected.encode()

    file.write_bytes(b"adapter = ~/a")
    assert cuelatch("prepare", "built-in").code == 0
    assert file.read_bytes() == b'adapter = ~/a\nmodel = "built-in"\n'


def test_the_first_file_shows_every_setting(file):
    set_default_model("a/b")
    assert file.read_text() == BLANK.replace("built-in", '"a/b"')
    rest = file.read_text().partition("\n")[2]
    file.write_text(rest.replace("# After", "#After").replace("# ", ""))
    assert all(vars(read_settings()).values())


@reusing_files
@given(st.text(st.sampled_from("\"' #;=\\\n\udc80雨") | st.characters(min_codepoint=1), min_size=1))
def test_any_folder_is_written_as_it_is_or_refused(file, name):
    file.write_bytes(CLEAN.encode())
    model = str(file.parent / f"x{name}x")
    try:
        set_default_model(model)
    except CueLatchError:
        assert file.read_bytes() == CLEAN.encode()
    else:
        assert (read_settings().model, read_settings().port) == (model, 9400)


def test_a_failed_write_loses_nothing(file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    file.write_text(CLEAN)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(CueLatchError, match="no space left"):
        set_default_model("a/b")
    assert [path.read_text() for path in file.parent.iterdir()] == [CLEAN]


@pytest.mark.skipif(sys.platform == "win32", reason="links need rights")
def test_a_linked_file_stays_linked(file):
    (kept := file.with_name("dotfile")).write_text(CLEAN)
    file.symlink_to(kept)
    set_default_model("a/b")
    assert file.is_symlink()
    assert "a/b" in kept.read_text()
