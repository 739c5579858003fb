"""`cuelatch doctor`, before faults that are staged: no GPU, sound device or hub is real here."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch
from conftest import COMMAND, ROOT, free_port
from safetensors.torch import save_file
from stable_audio_models import family_config, write_model

from engine.models.builtin import text
from engine.models.builtin.files import SHIPPED
from engine.models.catalogue import load_backbone
from engine.models.stable_audio.files import ENCODER_FILES
from engine.preparation.profile import Profile, write_profile
from engine.preparation.shelf import own_folder

posix = pytest.mark.skipif(sys.platform == "win32", reason="stages its fault with POSIX")
SMALL = "stable-audio-open-small"


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A healthy one, with no GPU. Gives its data folder."""
    text.sentence_encoder()
    data = tmp_path / "data"
    data.mkdir()
    (data / "settings.txt").write_text(f"port = {free_port()}\n")
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("CUELATCH_DATA", str(data))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("bridge.perform.devices.portaudio", lambda: SimpleNamespace(query_devices=list))
    for group in ("BRIDGE", "ENGINE", "STABLE_AUDIO"):  # loading them afresh takes seconds
        monkeypatch.setattr(f"bridge.checks.libraries.{group}", {})
    monkeypatch.setattr("engine.models.stable_audio.library.require_library", lambda: None)
    return data


def read_report(code, out):
    """By level, the findings with their fixes. The exit code must agree."""
    report = {"ok": "", "note": "", "FAULT": ""}
    for level, finding in re.findall(r"^(ok|note|FAULT) +(.*(?:\n +.*)?)", out, re.MULTILINE):
        report[level] += " ".join(finding.split()) + "\n"
    assert code == bool(report["FAULT"])
    assert "The check itself failed" not in out
    return SimpleNamespace(ok=report["ok"], notes=report["note"], faults=report["FAULT"])


@pytest.fixture
def doctor(cuelatch):
    def run(*words):
        result = cuelatch("doctor", *words)
        return read_report(result.code, result.out)

    return run


def program(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


@pytest.fixture
def gpu(monkeypatch):
    def install(free, total):
        for name, value in {
            "is_available": True,
            "device_count": 1,
            "get_device_name": "GTX 1060",
            "mem_get_info": (free, total),
        }.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
        monkeypatch.setattr("torch.ones", lambda size, device: torch.zeros(size))

    return install


@pytest.fixture
def fine_tune(tmp_path):
    """The files of a Stable Audio model of 1,000 parameters, which could never be built."""
    folder = tmp_path / "fine tune"
    (folder / "t5-small").mkdir(parents=True)
    (folder / "model_config.json").write_text(json.dumps(family_config("flow")))
    save_file({"model.weight": torch.zeros(1000)}, folder / "model.safetensors")
    for name in ENCODER_FILES:
        (folder / "t5-small" / name).write_text(name)
    return folder


@pytest.fixture
def stand_in(hub):
    """The hub, with an empty cache and the text encoder on offer."""
    for name in (text.NETWORK, text.TOKENIZER):
        hub.files[f"{text.REPOSITORY}/resolve/{text.REVISION}/{name}"] = ROOT / "LICENSE"
    return hub


def test_a_healthy_machine_passes_and_is_left_as_it_was(doctor, tmp_path, monkeypatch):
    monkeypatch.setattr("engine.models.builtin.backbone.BuiltIn.__init__", None)
    before = sorted(tmp_path.rglob("*"))
    report = doctor()
    assert not report.faults
    assert "model built-in is prepared" in report.ok
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("raise OSError('Error loading c10.dll')", r"c10\.dll.*Visual C\+\+"),
        ("import os; os._exit(132)", "crashes Python.*--force-reinstall torch"),
    ],
    ids=["raises", "crashes"],
)
def test_it_carries_on_without_torch(tmp_path, source, said):
    (tmp_path / "torch.py").write_text(source)
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    places = {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT))), "XDG_CONFIG_HOME": str(tmp_path)}
    done = subprocess.run([*COMMAND, "doctor"], env=os.environ | places, capture_output=True, text=True)
    report = read_report(done.returncode, done.stdout)
    assert re.match(f"libraries torch cannot be imported.*{said}", report.faults)
    assert "model Not checked, for want of torch" in report.notes
    assert re.search("Without PortAudio.*libportaudio2", report.notes)
    assert re.search("encoder .* is downloaded(.|\n)*port .* is free", report.ok)


@posix
def test_a_card_that_torch_does_not_use(doctor, tmp_path, monkeypatch):
    program(tmp_path / "bin/nvidia-smi", "echo NVIDIA RTX 4070")
    monkeypatch.setattr("torch.version.cuda", None)
    assert re.search("CPU only, so the NVIDIA RTX 4070 is not used.*pytorch.org", doctor().faults)
    assert not doctor("--device", "cpu").faults
    monkeypatch.setattr("torch.version.cuda", "13.0")
    assert re.search("needs CUDA 13.0.*Update the NVIDIA driver", doctor().faults)
    program(tmp_path / "bin/nvidia-smi", "echo No devices were found; exit 6")
    assert not doctor().faults
    assert "There is no device 'cuda'" in doctor("--device", "cuda").faults


def test_a_card_that_torch_has_no_kernels_for(doctor, gpu, monkeypatch):
    def fail(size, device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with...")

    gpu(6e9, 6e9)
    assert "device cuda, GTX 1060" in doctor().ok
    monkeypatch.setattr("torch.ones", fail)
    assert re.search(r"GTX 1060 \(CUDA error: no kernel image is available\).*supports", doctor().faults)


@pytest.mark.parametrize(
    ("free", "total", "level", "said"),
    [
        (1999, 1999, "faults", "a smaller model"),
        (1e9, 1e9, "notes", "may run out of memory"),
        (1e9, 8e9, "notes", "8.0 GB, of which 1.0 GB is free"),
        (8e9, 8e9, None, None),
    ],
)
def test_too_little_gpu_memory(doctor, gpu, fine_tune, free, total, level, said):
    gpu(free, total)
    report = vars(doctor("--model", fine_tune))
    assert [name for name, lines in report.items() if "weights alone" in lines] == [level] * bool(level)
    assert not level or said in report[level]


def test_a_model_that_is_missing_or_unprepared(doctor, machine, fine_tune):
    assert re.search(
        "has not been prepared.*Run: cuelatch prepare .*fine tune", doctor("--model", fine_tune).faults
    )
    (fine_tune / "model.safetensors").write_text("cut short")
    assert "is damaged" in doctor("--model", fine_tune).faults
    shutil.rmtree(fine_tune)
    with (machine / "settings.txt").open("a") as settings:
        print(f"model = {fine_tune}", file=settings)
    assert re.search("There is no model.*one of built-in, stable-audio", doctor().faults)


@pytest.mark.skipif(not find_spec("stable_audio_tools"), reason="needs stable-audio-tools")
def test_heads_are_found_where_the_loaded_model_keeps_them(doctor, tmp_path):
    folder = write_model(tmp_path / "model", "flow")
    loaded = load_backbone(str(folder), torch.device("cpu"))
    write_profile(own_folder(loaded), Profile(loaded.hashes, 8, None))
    report = doctor("--model", folder)
    assert not report.faults
    assert "is not prepared to follow notes, chords" in report.notes


def test_a_stable_audio_library_that_does_not_load(doctor, fine_tune, tmp_path, monkeypatch):
    (tmp_path / "staged.py").write_text("raise OSError('libcudart.so.13 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("bridge.checks.libraries.STABLE_AUDIO", {"stable-audio-tools": "staged"})
    faults = doctor("--model", fine_tune).faults
    assert re.search("stable-audio-tools cannot be imported .*libcudart.*the same CUDA", faults)


def test_damaged_heads_and_a_wrong_adapter(doctor, cuelatch, machine):
    (shipped,) = SHIPPED.glob("heads-*")
    assert "is not an adapter for built-in" in doctor("--adapter", shipped).faults
    assert "cannot be read" in doctor("--adapter", machine / "gone").faults
    cuelatch("prepare", "built-in", "--heads", SHIPPED)
    next(machine.rglob("heads-*")).write_text("cut short")
    assert "cuelatch prepare built-in --redo heads" in doctor().faults


@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        ((401, "GatedRepo"), f"accept the Stability.*stabilityai/{SMALL}.*hf auth login"),
        ((401, "RepoNotFound"), "no model at"),
        ((401, ""), "refused your token"),
    ],
)
def test_a_model_that_the_hub_refuses(doctor, stand_in, refusal, said):
    stand_in.refusal = refusal
    assert re.search(f"^model .*{said}", doctor("--model", SMALL).faults, re.MULTILINE)


def test_what_is_missing_is_not_downloaded(doctor, stand_in, fine_tune, tmp_path):
    report = doctor()
    assert not report.faults
    assert "is not here yet. Render once while online" in report.notes
    stand_in.offer(f"stabilityai/{SMALL}", fine_tune)
    assert f"not been downloaded yet. Run: cuelatch prepare {SMALL}" in doctor("--model", SMALL).faults
    shutil.rmtree(fine_tune / "t5-small")
    stand_in.refusal = 403, "GatedRepo"
    assert "model huggingface.co refused t5-small" in doctor("--model", fine_tune).faults
    assert not (tmp_path / "cache").exists()

    stand_in.refusal = None
    (tmp_path / "cache").touch()
    assert re.search("encoder .* cannot be written.*HF_HOME", doctor().faults)
    stand_in.stop()
    assert re.search("encoder .* could not be reached", doctor().faults)


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_a_port_that_another_program_holds(doctor, monkeypatch, kind):
    monkeypatch.setattr("bridge.checks.network.PATIENCE", 0.05)
    with socket.socket(type=kind) as other:
        other.bind(("127.0.0.1", port := free_port()))
        if kind == socket.SOCK_STREAM:
            other.listen()
        faults = doctor("--port", port).faults
    assert re.match(f"port Port {port} .*set another port", faults)
    assert sys.platform != "linux" or f"(process {os.getpid()})" in faults


def test_our_own_bridge_is_no_fault(doctor, serve, monkeypatch, tmp_path):
    bridge, engine = serve(), serve("--token-file", tmp_path / "token")
    assert f"running on {bridge.port}, with stand-in on cpu" in doctor("--port", bridge.port).ok
    assert f"running on {engine.port}" in doctor("--port", engine.port).ok

    relay = ("--remote", f"127.0.0.1:{engine.port}", "--token-file", tmp_path / "token")
    assert "accepts the token" in doctor(*relay).ok
    (tmp_path / "token").write_text("another token altogether")
    assert "refused the token" in doctor(*relay).faults

    monkeypatch.setattr("bridge.checks.network.version", lambda name: "99")
    assert "not 99. Run: cuelatch serve --stop" in doctor("--port", bridge.port).notes


@posix
def test_scripts_that_are_old_or_cannot_start_the_bridge(doctor, cuelatch, machine, tmp_path, monkeypatch):
    sources, start = tmp_path / "sources", tmp_path / "bin/cuelatch"
    shutil.copytree(ROOT / "reaper_scripts", sources / "reaper_scripts")
    program(start, "exit 0")
    monkeypatch.setattr("bridge.installer.SOURCES", sources)
    monkeypatch.setattr("bridge.installer._program", lambda: str(start))
    install = ["install", "reaper", "--path", str(tmp_path), "--device", "cpu"]
    fix = f"Run: cuelatch {' '.join(install)}\n"
    cuelatch(*install)
    assert "scripts REAPER, in" in doctor().ok

    (sources / "reaper_scripts/new.lua").touch()
    assert doctor().faults.endswith(f"are from another version than this bridge. {fix}")
    cuelatch(*install)
    (tmp_path / "Scripts/cuelatch/new.lua").unlink()
    assert doctor().faults.endswith(f"lack new.lua. {fix}")
    cuelatch(*install)
    start.write_text(f"#!{tmp_path}/gone/python\n")
    assert doctor().faults.endswith(f"is gone or has lost its Python. {fix}")

    program(start, "exit 0")
    (machine / "settings.txt").write_text(f"port = {free_port()}")
    assert re.search(f"look for the bridge on port .*{re.escape(fix)}", doctor().notes)
    shutil.rmtree(machine / "installs")
    monkeypatch.setattr("bridge.daws.usual_folder", lambda daw, system: tmp_path)
    assert "not on record" in doctor().notes
    cuelatch(*install[:4], "--uninstall")
    assert "none are installed" in doctor().ok


def test_folders_that_cannot_be_written(doctor, machine, monkeypatch):
    (machine / "file").touch()
    faults = doctor("--takes-dir", machine / "file/takes").faults
    assert re.fullmatch(r"folders .*takes cannot be written \(.+\). The setting takes-dir .*\n", faults)
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=0))
    assert "is full" in doctor().faults


@posix
def test_a_mailbox_that_others_can_write_to(doctor, machine):
    (machine / "mailbox").mkdir()
    (machine / "mailbox").chmod(0o777)
    assert "Other users can write" in doctor().faults


def test_damaged_settings_do_not_end_the_checks(doctor, machine):
    (machine / "settings.txt").write_text("prot = 1")
    report = doctor("--port", free_port())
    assert re.fullmatch("settings Line 1 of .* no setting 'prot'.*Mend the file.*\n", report.faults)
    assert "built-in is prepared" in report.ok
