"""Real Ardour under Xvfb, with a home of its own, driven by keys and by Lua that a second hook runs."""

import base64
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from xml.sax.saxutils import quoteattr

from sessions import WHEEL, Clip, Session, Track

from bridge.installer import _lua as as_lua

RATE = 48_000
DRIVER = Path(__file__).with_name("ardour_driver.lua")
SCRIPTS = ("render", "again", "settings", "same", "vary", "redo", "extend", "restyle", "loop")
ACTIONS = {name: f"F{n}" for n, name in enumerate(SCRIPTS, 1)}
# Before 8.5, Ardour's AVX-512 mixing writes past the end of an export's buffer. It aborts only when Lua
# collects that export, in some later test.
OPTIONS = ("--no-announcements", "--no-splash", "--no-hw-optimizations")
TIMER = "1" + "0" * 47  # LuaSignal.LuaTimerDS, as Ardour 7 and 8 save it
ENGINE = f"""<Ardour><Config><Option name="hide-dummy-backend" value="0"/></Config>
<Extra><AudioMIDISetup><EngineStates><State backend="None (Dummy)" driver="Normal Speed" device="Sine Wave"
input-device="" output-device="" sample-rate="{RATE}" buffer-size="1024" n-periods="0" input-latency="0"
output-latency="0" lm-input="" lm-output="" active="1" use-buffered-io="0"
midi-option="Midi Event Generators" lru="1">
<MIDIDevices/></State></EngineStates></AudioMIDISetup></Extra></Ardour>"""
# What the Script Manager keeps of a script: its factory alone, as stripped bytecode.
REGISTER = """
local function entry(name, path)
  ardour = function() end
  loadfile(path)()
  return { n = name, s = "", a = {}, f = string.dump(factory, true) }
end
"""
# Notes each message's text, then shows it as usual.
OVERHEAR = """
local real = LuaDialog
LuaDialog = setmetatable({ Message = function(title, text, ...)
  local file = io.open(os.getenv("HOME") .. "/message", "wb")
  file:write(text)
  file:close()
  return real.Message(title, text, ...)
end }, { __index = real })
"""


def installed_version():
    """Ardour's major version, if it and the tools that drive it are here."""
    if all(map(shutil.which, ("ardour", "Xvfb", "xdotool"))):
        return next((n for n in (8, 7) if shutil.which(f"ardour{n}-new_session")), None)
    return None


@contextmanager
def process(command, **options):
    with subprocess.Popen(command, **options) as running:
        try:
            yield running
        finally:
            running.terminate()
            try:
                running.wait(5)
            except subprocess.TimeoutExpired:
                running.kill()


class Ardour:
    def __init__(self, home, session="Zoë's 曲"):
        self.home, self.version = home, installed_version()
        self.config = home / ".config" / f"ardour{self.version}"
        self.session = home / session
        self.environment = {name: x for name, x in os.environ.items() if not name.startswith("XDG_")}
        self.environment.update(HOME=str(home), LC_ALL="C.UTF-8")
        self.config.mkdir(parents=True)
        (self.config / f".a{self.version}").touch()  # no first-run wizard
        (self.config / ".no_memory_warning").touch()
        (self.config / "config").write_text(ENGINE)
        keys = {key: f"LuaAction/script-{n}" for n, key in enumerate(ACTIONS.values(), 1)}
        keys["Primary-z"] = "Editor/undo"
        bindings = "".join(f'<Binding key="{key}" action="{action}"/>' for key, action in keys.items())
        (self.config / "ardour.keys").write_text(
            '<BindingSet name="tests"><Bindings name="Global"/>'
            f'<Bindings name="Editor"><Press>{bindings}</Press></Bindings></BindingSet>'
        )
        self.tool(f"ardour{self.version}-new_session", "-s", RATE, self.session)

    def tool(self, *words):
        command = list(map(str, words))
        return subprocess.run(command, env=self.environment, check=True, capture_output=True).stdout

    def register(self):
        """Adds the installed scripts and the driver, as the Script Manager would."""

        def entry(path):
            name = re.search(r'name = "(.*?)"', path.read_text("utf-8"))[1]
            return name, f"entry({as_lua(name)}, {as_lua(str(path))})"

        def state(assignment):
            return base64.b64encode((OVERHEAR + REGISTER + assignment).encode()).decode()

        scripts = self.config / "scripts"
        actions = ", ".join(entry(scripts / f"cuelatch_{name}.lua")[1] for name in ACTIONS)
        hooks = "".join(
            f'<LuaCallback id="{n}" name={quoteattr(name)} signals="{TIMER}">{state(f"s = {code}")}'
            "</LuaCallback>"
            for n, (name, code) in enumerate(map(entry, (scripts / "cuelatch_receive.lua", DRIVER)), 1)
        )
        (self.config / "ui_scripts").write_text(
            f"<UIScripts><ActionScript>{state(f'scripts = {{ {actions} }}')}</ActionScript>"
            f"<ActionHooks>{hooks}</ActionHooks></UIScripts>"
        )

    @contextmanager
    def running(self, screen="1400x900"):
        with ExitStack() as self.stack:
            command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", f"{screen}x24"]
            display = self.stack.enter_context(
                process(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            )
            self.environment["DISPLAY"] = f":{int(display.stdout.readline())}"
            self.start()
            yield self

    def start(self):
        self.register()
        log = self.stack.enter_context((self.home / "log").open("ab"))
        command = ["ardour", *OPTIONS, *self.session.glob("*.ardour")]
        self.program = self.stack.enter_context(
            process(command, env=self.environment, stdout=log, stderr=log)
        )
        self.run("return 1", seconds=120)  # it starts slowly on a busy machine
        self.tool("xdotool", "mousemove", 700, 12)  # with no window manager, keys follow the pointer

    def reopen(self):
        self.run('Session:save_state("", false, false, false, false, false)')
        self.program.kill()
        self.program.wait()
        self.start()

    def wait_for(self, condition, seconds=20):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            alive = self.program.poll() is None and time.monotonic() < deadline
            assert alive, self.logs()
            time.sleep(0.01)
        return result

    def logs(self):
        paths = (self.home / name for name in ("log", "message"))
        return "\n".join(path.read_text("utf-8", "replace")[-1500:] for path in paths if path.exists())

    def run(self, source, seconds=20):
        """Runs Lua with the driver's functions at hand, and gives what it returns."""
        (self.home / "order.part").write_text(source, "utf-8")
        (self.home / "order.part").rename(self.home / "order")
        answer = self.home / "answer"
        self.wait_for(answer.exists, seconds)
        ok, *result = json.loads(answer.read_bytes())
        answer.unlink()
        assert ok, result
        return result[0] if result else None

    def call(self, function, *arguments):
        return self.run(f"return {function}({', '.join(map(as_lua, arguments))})")

    def press(self, key):
        self.tool("xdotool", "key", ACTIONS.get(key, key))

    def answer(self, title, key, typed=""):
        """Waits for a dialog, types into it, and closes it with a key."""

        def shown():
            search = ["xdotool", "search", "--onlyvisible", "--name", f"^{title}$"]
            return subprocess.run(search, env=self.environment, capture_output=True).stdout

        self.wait_for(shown)
        self.tool("xdotool", "type", "--delay", 1, typed)
        self.press(key)
        self.wait_for(lambda: not shown())

    def message(self):
        """Waits for a message, closes it and gives its text."""
        self.answer("cuelatch", "Escape")
        text = (self.home / "message").read_text("utf-8")
        (self.home / "message").unlink()
        return text

    def takes(self, source, count):
        return self.regions(f"{source} takes", count)

    def regions(self, track, count):
        """Waits for `count` regions on a track, and gives them from the bottom layer up."""

        def landed():
            assert not (self.home / "message").exists()
            found = self.call("regions", track)
            return len(found) == count and found

        found = self.wait_for(landed)
        self.run("return 1")  # a tick for the import's window to go, or it could swallow the next key
        return found

    def build(self, session):
        self.call("set_map", [*map(list, session.tempos)], [*map(list, session.meters)])
        for at in session.markers:
            self.call("add_marker", at)
        for track in session.tracks:
            self.add_track(track)

    def add_track(self, track, gliding=False):
        """Ardour has no looped regions, so each pass of a clip is a trimmed copy."""
        clips = []
        for clip in track.clips:
            end = clip.loop or clip.offset + clip.length
            whole = Track("notes", [Clip(0, end, clip.notes, clip.controls)], drums=track.drums)
            path = self.home / f"clip{len(list(self.home.glob('*.mid')))}.mid"
            passes, at, offset = [], clip.start, clip.offset
            while (length := min(end - offset, clip.start + clip.length - at)) > 0:
                passes.append([at, offset, length])
                at, offset = at + length, 0
            stepped = [-1 if n == WHEEL else n for _, n, _ in clip.controls if not gliding]
            clips.append([str(Session([whole]).write(path)), passes, int(clip.muted), stepped])
        self.call("add_track", track.name, clips, [*map(list, track.volume)])

    def export(self, start, stop):
        folder = self.home / "export"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        assert self.call("export", str(folder), start, stop)
        return next(folder.glob("*.wav"))
