"""A kill, a full disk, no memory and a second bridge. The renderer is a stand-in, unless it is named."""

import errno
import io
import json
import os
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from clients import MailClient, TcpClient, UdpClient, bridge_process, whole
from conftest import wait_for

from bridge.jobs import CANCELLED, JobQueue
from bridge.osc.mailbox import in_use
from engine import files
from engine.errors import CueLatchError

SAMPLES = 2205  # of a take, and of its sketch


@pytest.fixture
def sketch(tmp_path):
    soundfile.write(tmp_path / "hum.wav", np.sin(np.arange(SAMPLES) / 5), 44100)
    return "set", "sketch", str(tmp_path / "hum.wav")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def check_whole(found):
    """Every file that a user can see is whole, and a take has its record and its sketch."""
    for name, data in found.items():
        if name.endswith(".json"):
            assert json.loads(data)["cue"]["prompt"] == "rain"
        elif name.endswith(".wav"):
            assert len(soundfile.read(io.BytesIO(data))[0]) == SAMPLES
            stem = name.split(".")[0]
            assert {f"{stem}.json", f"{stem}.sketch.wav"} <= found.keys()
        else:
            assert files.SCRATCH.fullmatch(name)


def moments(folder):
    """A profile function that notes what a kill would leave, around every call to the system."""

    def note(frame, event, called):
        module = getattr(called, "__module__", None) or type(getattr(called, "__self__", None)).__module__
        if event.startswith("c_") and module in ("posix", "nt", "io", "_io") and folder.exists():
            note.seen.append(contents(folder))

    note.seen = []
    return note


def test_a_kill_at_any_moment_leaves_no_half_take(serve, sketch, monkeypatch, tmp_path):
    note = moments(tmp_path / "takes")

    def render(self, job, usual=JobQueue._render):
        sys.setprofile(note)  # for this thread alone
        usual(self, job)

    monkeypatch.setattr(JobQueue, "_render", render)
    bridge = serve("--takes-dir", tmp_path / "takes")
    with UdpClient(bridge.port) as client:
        assert client.render(sketch)[0] == "take"
    bridge.stop()
    assert {0, 1, 2, 3} == {sum(name[0] != "." for name in found) for found in note.seen}
    for found in note.seen:
        check_whole(found)


def test_a_kill_at_any_moment_leaves_the_old_setting_or_the_new(tmp_path):
    """Heads, adapters, scores and settings are all written so."""
    path, note = tmp_path / "settings.json", moments(tmp_path)
    path.write_bytes(b"old")
    sys.setprofile(note)
    try:
        files.write_whole(path, b"new" * 10_000)
    finally:
        sys.setprofile(None)
    assert {found[path.name] for found in note.seen} == {b"old", b"new" * 10_000}


STUCK = """
import engine.files, itertools, time
def write(path, data, usual=engine.files.write_through, calls=itertools.count(1)):
    if next(calls) == %d:
        usual(path, data[: len(data) // 2])
        print("stuck", flush=True)
        time.sleep(60)
    usual(path, data)
engine.files.write_through = write
"""


def test_killed_bridges_leave_no_litter_that_grows_and_the_next_one_works(tmp_path, sketch):
    for call in (3, 1):
        with bridge_process(tmp_path, STUCK % call) as bridge:
            MailClient(bridge.mailbox).post(whole("a", sketch))
            while b"stuck" not in (line := bridge.process.stdout.readline()):
                assert line
        check_whole(found := contents(bridge.takes))
        assert len(found) == call
    with bridge_process(tmp_path) as bridge:
        assert [path.name for path in bridge.mailbox.iterdir()] == ["bridge.lock"]
        assert MailClient(bridge.mailbox).render(sketch, ("set", "seed", 1))[0] == "take"
    assert sorted(contents(bridge.takes)) == [f"rain-seed1.{end}" for end in ("json", "sketch.wav", "wav")]


def test_what_another_writer_is_still_at_is_no_litter(tmp_path):
    names = [
        f".cuelatch-{files.MACHINE}-{os.getppid()}-{'0' * 12}.part",
        f".cuelatch-{'f' * 8}-999999999-{'0' * 12}.part",
        "mine.part",
        f".cuelatch-{'f' * 8}-1-{'0' * 12}.part",
    ]
    for name in names:
        (tmp_path / name).touch()
    for name in names[2:]:
        os.utime(tmp_path / name, (0, 0))
    files.write_whole(tmp_path / "new", b"")
    assert set(contents(tmp_path)) == {*names[:3], "new"}


@pytest.mark.parametrize("relayed", [False, True], ids=["direct", "relayed"])
def test_a_disk_that_fills_at_any_step_leaves_nothing(serve, sketch, monkeypatch, tmp_path, relayed):
    bridge = serve("--token-file", tmp_path / "token")
    near = (
        serve("--remote", f"127.0.0.1:{bridge.port}", "--token-file", tmp_path / "token")
        if relayed
        else serve()
    )

    def fill_up(usual, steps):
        def step(*arguments, **options):
            if next(steps, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return usual(*arguments, **options)

        return step

    with TcpClient(near.port) as client:
        for room in count():
            with monkeypatch.context() as patch:
                steps = iter(range(room))
                patch.setattr(os, "fsync", fill_up(os.fsync, steps))
                for name in ("touch", "replace", "hardlink_to"):
                    patch.setattr(Path, name, fill_up(getattr(Path, name), steps))
                kind, _, text, *_ = client.render(sketch)
            if kind == "take":
                break
            assert text.endswith("no space left on device.")
            assert contents(near.takes) == {}
    assert room > 6
    check_whole(contents(near.takes))
    assert len(contents(near.takes)) == 3


def test_a_reply_that_could_not_be_written_leaves_nothing_and_status_repeats_it(serve, monkeypatch):
    bridge, usual = serve(), Path.replace

    def replace(path, target):
        if target.name.endswith(".1.2.reply"):
            raise OSError(errno.ENOSPC, "full")
        return usual(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    client = MailClient(bridge.mailbox)
    client.post(whole("a"))
    assert client.receive() == ("progress", "a", 0)
    wait_for(lambda: list(bridge.takes.glob("*.wav")))
    client.send("cue/status", "a")
    assert client.outcome()[0] == "take"
    assert [path.name for path in bridge.mailbox.iterdir()] == ["bridge.lock"]


def test_the_built_in_model_gives_the_same_take_after_no_memory_and_a_cancel(serve, renderer, monkeypatch):
    import torch

    monkeypatch.setattr(renderer, "warm_up", lambda: None)
    bridge, usual = serve(renderer=renderer), renderer.backbone.denoise
    parts = ("notes", 0, 0.5, 60, 90), ("set", "seed", 1)

    def at_third_step(mishap):
        steps = count(1)

        def denoise(*arguments, **options):
            if next(steps) == 3:
                mishap()
            return usual(*arguments, **options)

        monkeypatch.setattr(renderer.backbone, "denoise", denoise)

    def run_out():
        raise torch.OutOfMemoryError("simulated")

    def cancel():
        with UdpClient(bridge.port) as other:
            other.send("cue/cancel", "b")
            other.drain()

    with TcpClient(bridge.port) as client:
        first = client.render(*parts, seconds=0.5)[2]
        before = contents(bridge.takes)
        for name, mishap, expected in [
            ("a", run_out, "ran out of memory; ask for"),
            ("b", cancel, CANCELLED),
        ]:
            at_third_step(mishap)
            client.post(whole(name, *parts, seconds=0.5))
            assert expected in client.outcome()[2]
            assert contents(bridge.takes) == before
        again = client.render(*parts, seconds=0.5)[2]
    assert np.array_equal(soundfile.read(first)[0], soundfile.read(again)[0])


@pytest.mark.parametrize("links", [True, False], ids=["hard links", "none, as on exFAT"])
def test_two_bridges_share_a_takes_folder_and_overwrite_nothing(serve, tmp_path, monkeypatch, links):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "no links here")

    def render(bridge, tail):
        with TcpClient(bridge.port) as client:
            return [client.render(("set", "seed", 1), ("set", "tail", tail)) for _ in range(20)]

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with ThreadPoolExecutor(2) as pool:
        ours, theirs = pool.map(render, [serve("--takes-dir", tmp_path) for _ in range(2)], [0, 0.05])
    for _, _, path, seconds, *_ in ours + theirs:
        tail = json.loads(Path(path).with_suffix(".json").read_bytes())["cue"]["tail"]
        assert soundfile.info(path).duration == seconds == 0.05 + tail
    assert len(contents(tmp_path)) == 80


def test_a_second_bridge_on_a_port_is_told_and_disturbs_nothing(serve):
    first = serve()
    client = MailClient(first.mailbox)
    client.send("ping")
    wait_for(client.mail("1.reply").exists)
    with pytest.raises(CueLatchError, match=f"Port {first.port} is in use"):
        serve("--port", first.port, "--mailbox", first.mailbox)
    with pytest.raises(CueLatchError, match="Another bridge is using the mailbox"):
        serve("--mailbox", first.mailbox)
    assert client.receive()[0] == "pong"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps a folder that is in use")
def test_a_bridge_whose_folders_are_deleted_makes_and_claims_them_again(serve, tmp_path):
    bridge = serve()
    for folder in (bridge.mailbox, bridge.takes):
        shutil.rmtree(folder.rename(tmp_path / folder.name))
    wait_for(lambda: in_use(bridge.mailbox))
    assert MailClient(bridge.mailbox).render()[0] == "take"
    assert bridge.takes.stat().st_mode & 0o777 == 0o700


# What Windows does, as its documents tell it.


def test_a_file_that_is_open_elsewhere_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    refusals, usual = [PermissionError(errno.EACCES, "Access is denied")] * 2, Path.replace

    def replace(path, target):
        if refusals:
            raise refusals.pop()
        return usual(path, target)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "replace", replace)
    files.write_whole(tmp_path / "record", b"scores")
    assert contents(tmp_path) == {"record": b"scores"}


def test_word_that_a_reply_was_lost_does_not_end_udp(serve, monkeypatch):
    faults, usual = [ConnectionResetError(), OSError(errno.ENETRESET, "expired")], socket.socket.recvfrom

    def recvfrom(port, size):
        if faults:
            raise faults.pop()
        return usual(port, size)

    monkeypatch.setattr(socket.socket, "recvfrom", recvfrom)
    with UdpClient(serve().port) as client:
        assert client.render()[0] == "take"
