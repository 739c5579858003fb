"""The shared Lua module, under real Lua, against the real server around a stand-in renderer."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import ROOT, wait_for
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pythonosc.osc_message import OscMessage

from bridge.installer import LUA_MODULE
from bridge.osc.transport import deliver
from engine.cue import Note

# The clock runs fast, so that a test waits a tenth as long as a user. `package` and `require` are gone,
# as in Ardour, and os.rename refuses to overwrite, as on Windows.
HOST = """
package, require = nil, nil
local rename = os.rename
os.rename = function(from, to) assert(not io.open(to)); return rename(from, to) end
local cuelatch = loadfile(arg[1])()
local host = { clock = function() return os.clock() * 10 end }
local function start(cue)
  local bridge = cuelatch.connect({ mailbox = arg[2], command_line = "cuelatch serve" }, host)
  return bridge:render(cue or { prompt = "rain", seconds = 0.5, hits = { 0.25 }, options = { seed = 7 } })
end
local function finish(job)
  repeat until job:poll()
  for _, notice in ipairs(job.notices) do print(notice) end
  for _, take in ipairs(job.takes) do print(take.path) end
  if job.error then print(job.error) end
end
"""
HOW = "Run this in a terminal, then render again: cuelatch serve"


@pytest.fixture(scope="session")
def script(lua):
    return lambda source, *arguments: lua(HOST + source, LUA_MODULE, *arguments).splitlines()


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@settings(max_examples=25)
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    st.integers(-(2**63) + 1, 2**63 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_python_reads_what_lua_writes_and_so_does_lua(script, text, whole, number):
    source = """
    local packet = cuelatch.encode("/a", { arg[2], tonumber(arg[3]), tonumber(arg[4]), false })
    local read = cuelatch.decode(cuelatch.bundle({ packet }))[1]
    assert(cuelatch.encode(read.address, read) == packet and not cuelatch.decode(packet:sub(1, -2)))
    print((packet:gsub(".", function(c) return ("%02x"):format(c:byte()) end)))"""
    (packet,) = script(source, text, whole, number.hex())
    assert OscMessage(bytes.fromhex(packet)).params == [text, whole, number, False]


def test_a_cue_arrives_unchanged_and_ends_in_takes(script, serve, tmp_path):
    bridge = serve("--mailbox", tmp_path / "почта, 'x'")
    bridge.renderer.notices = ["Heard, “so”."]
    prompt = 'Rain, "雨" \\ बारिश'
    source = """
    local volume = {}
    for i = 0, 4999 do volume[i + 1] = { i / 16384, -i / 128 } end
    finish(start({ prompt = arg[3], seconds = 0.5, volume = volume, notes = { { 0, 0.25, 60, 90 } },
      beats = { 0, 0.25 }, options = { seed = 5000000000, takes = 2, raw = true } }))"""
    takes = [str(bridge.takes / f"rain-雨-बारिश-seed{5000000000 + i}.wav") for i in (0, 1)]
    assert script(source, bridge.mailbox, prompt) == ["Heard, “so”.", *takes]
    (cue,) = bridge.renderer.cues
    assert (cue.prompt, cue.notes, cue.beats, cue.raw) == (prompt, (Note(0, 0.25, 60, 90),), (0, 0.25), True)
    assert cue.volume == tuple((i / 16384, -i / 128) for i in range(5000))


@pytest.mark.parametrize(
    ("controller", "starts"), [(64, "10 20 50 50.01 98 101 105"), (11, "0 10 20 30 50 50.01 98 101 105 200")]
)
def test_far_notes_stay_behind_unless_they_bear_on_the_lanes(script, controller, starts):
    source = """
    local notes = {}
    for i, start in ipairs({ 0, 10, 20, 30, 50, 50.01, 98, 101, 105, 200 }) do
      notes[i] = { start = start, stop = start + 1, channel = 0, velocity = 60 }
    end
    notes[2].velocity, notes[3].channel = 90, 1
    local controls = { { 0, 0xB0, tonumber(arg[2]), 127 } }
    for _, note in ipairs(cuelatch.needed_notes(notes, controls, 100, 102)) do print(note.start) end"""
    assert script(source, controller) == starts.split()


def test_a_faulty_lane_ends_in_its_sentence(script, serve):
    bridge = serve()
    (line,) = script('finish(start({ prompt = "a", seconds = 1, volume = { { 0, 90 } } }))', bridge.mailbox)
    assert "to 24 dB, not 90" in line
    assert bridge.renderer.cues == []


@pytest.mark.parametrize("lost", ["1.request.part", "1.1.reply", "1.4.reply", "1.5.reply"])
def test_a_lost_file_still_ends_in_one_take(script, serve, lost):
    bridge = serve()
    bridge.renderer.notices = ["A notice."]
    source = """
    local open, move = io.open, os.rename
    local function lost(path) return path:sub(-#arg[3]) == arg[3] end
    io.open = function(path, mode) if mode == "wb" or not lost(path) then return open(path, mode) end end
    os.rename = function(from, to) if lost(from) then return os.remove(from) end return move(from, to) end
    finish(start())"""
    assert script(source, bridge.mailbox, lost) == ["A notice.", str(bridge.takes / "rain-seed7.wav")]
    assert len(bridge.renderer.cues) == 1


@pytest.mark.parametrize(
    ("launch", "cause"),
    [("nil", "is not running"), ("error", "is not running"), ("function() end", "did not start")],
)
def test_without_a_bridge_the_job_says_how_to_start_one(script, tmp_path, launch, cause):
    source = f"host.launch = {launch}; host.clock = function() return os.clock() * 1000 end; finish(start())"
    assert script(source, tmp_path) == [f"The bridge {cause}. {HOW}"]
    assert list(tmp_path.iterdir()) == []


def test_the_launcher_starts_the_bridge(script, serve, background, tmp_path):
    source = "host.launch = function(line) print(line); io.open(arg[3], 'w'):close() end; finish(start())"
    lines = background(script, source, tmp_path / "mailbox", tmp_path / "launched")
    wait_for((tmp_path / "launched").exists)
    bridge = serve("--mailbox", tmp_path / "mailbox")
    assert lines.result() == ["cuelatch serve", str(bridge.takes / "rain-seed7.wav")]


@pytest.mark.parametrize("restarted", [True, False])
def test_a_bridge_that_dies_mid_render(script, serve, background, tmp_path, monkeypatch, restarted):
    first = serve()
    first.renderer.go.clear()
    source = """
    local job = start()
    repeat job:poll() until job:describe() == "Rendering 50%"
    io.open(arg[3], "w"):close()
    repeat until io.open(arg[4])
    finish(job)"""
    lines = background(script, source, first.mailbox, tmp_path / "half", tmp_path / "go")
    wait_for((tmp_path / "half").exists)
    with monkeypatch.context() as patch:
        patch.setattr("bridge.osc.service.Ticket.fail", lambda *_: None)  # no last words, as after a kill
        first.stop()
    second = serve("--mailbox", first.mailbox) if restarted else None
    (tmp_path / "go").touch()
    if second:
        assert lines.result() == [str(second.takes / "rain-seed7.wav")]
        assert second.renderer.cues == first.renderer.cues
    else:
        assert lines.result() == [f"The bridge stopped answering. {HOW}"]


def test_a_bridge_that_is_slow_to_read_a_cue_is_waited_for(script, serve, tmp_path, monkeypatch):
    def slowly(*arguments):
        wait_for((tmp_path / "go").exists)
        deliver(*arguments)

    bridge = serve()
    monkeypatch.setattr("bridge.osc.mailbox.deliver", slowly)
    source = """
    local now = 0
    host.clock, host.launch = function() return now end, print
    local job = start()
    repeat local file = io.open(arg[2] .. "/" .. job.id .. ".1.request") until not (file and file:close())
    for _ = 1, 30 do now = now + 2; job:poll() end
    print(job:describe())
    io.open(arg[3], "w"):close()
    finish(job)"""
    lines = script(source, bridge.mailbox, tmp_path / "go")
    assert (lines, len(bridge.renderer.cues)) == (
        ["Reading the cue", str(bridge.takes / "rain-seed7.wav")],
        1,
    )


@given(
    action=st.sampled_from(["vary", "restyle", "redo", "extend", "loop"]),
    offset=st.integers(0, 40),
    heard=st.integers(1, 40),
    body=st.integers(1, 24),
    rate=st.sampled_from([0.5, 1, 2]),
    repeats=st.booleans(),
)
def test_a_result_fills_its_item_and_keeps_its_time(script, action, offset, heard, body, rate, repeats):
    """In quarters of a second, of a file that has 24."""
    assume(repeats or offset + heard <= 24)
    source = f"""
    local piece = {{ name = "a", position = 7, offset = {offset / 4}, seconds = {heard / 4}, length = 6,
      rate = {rate}, repeats = {str(repeats).lower()}, note = {{ seconds = {body / 4} }} }}
    local plan = loadfile(arg[2])().plan("{action}", piece, {{ 7, 7.1 }})
    print(plan.first, plan.skip, plan.kept, plan.seconds + math.max(plan.overhang, 0), plan.loop and 1 or 0)
    print(table.unpack(plan.part or {{}}))"""
    numbers, part = script(source, LUA_MODULE.with_name("rework.lua"))
    first, skip, kept, seconds, loop = map(float, numbers.split())
    lead = offset / 4 - skip  # the result's own offset
    assert (first + lead) % 6 == offset / 4 % 6
    assert kept > 0 and first + kept <= 6
    assert lead + heard / 4 <= seconds or (loop and seconds == 6)
    if action == "redo":
        assert list(map(float, part.split())) == pytest.approx([lead, lead + 0.1 * rate])


def test_cancel_frees_the_engine(script, serve):
    bridge = serve()
    bridge.renderer.go.clear()
    source = "local job = start(); repeat job:poll() until job.progress > 0; job:cancel(); finish(job)"
    assert script(source, bridge.mailbox) == ["The render was cancelled."]
    wait_for(lambda: any(b"cancelled" in path.read_bytes() for path in bridge.mailbox.glob("*.reply")))
    assert list(bridge.takes.iterdir()) == []


def test_a_take_is_copied_with_its_record_and_overwrites_nothing(script, tmp_path):
    media = tmp_path / "媒体"
    media.mkdir()
    family = {".wav": b"new\r\n\0", ".json": b"{}", ".sketch.wav": b"sung", ".source.wav": b"first"}
    for ending, data in family.items():
        (tmp_path / f"雨{ending}").write_bytes(data)
    (media / "雨.wav").write_bytes(b"old")
    source = "print(select(-1, cuelatch.copy_take(arg[2], arg[3])))"
    assert Path(*script(source, tmp_path / "雨.wav", media)) == media / "雨-2.wav"
    found = {path.name: path.read_bytes() for path in media.iterdir()}
    assert found == {"雨.wav": b"old", **{f"雨-2{ending}": data for ending, data in family.items()}}
    assert script(source, tmp_path / "雨.wav", tmp_path / "none")[0].startswith("Cannot copy the take into")


@pytest.mark.skipif(not shutil.which("luacheck"), reason="needs luacheck")
def test_luacheck_is_clean():
    result = subprocess.run(["luacheck", "-q", "."], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
