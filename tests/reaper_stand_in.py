"""A stand-in for REAPER's script API. Its functions have the reference's names, arguments and results."""

import subprocess
import time
from itertools import islice
from pathlib import Path

import reaper_project as model
import soundfile

HOST = Path(__file__).with_name("reaper_host.lua")
SINCE_7 = {
    "InsertTrackInProject",
    "GetNumRegionsOrMarkers",
    "GetRegionOrMarker",
    "GetRegionOrMarkerInfo_Value",
}


def nth(things, index):
    return things[int(index)] if 0 <= index < len(things) else None


class Reaper:
    """REAPER 6 under Lua 5.3, and 7 under 5.4."""

    def __init__(self, program, home):
        self.program, self.home, self.old = program, home, program.endswith("3")
        functions = {"time_precise", *(name for name in dir(self) if name[0].isupper())}
        self.api = " ".join(functions - SINCE_7 if self.old else functions)
        self.projects, self.front = [], None
        self.scripts, self.actions, self.pointers, self.state = [], [], {}, {}
        self.answers, self.dialogs, self.messages, self.tips, self.launched = [], [], [], [""], []
        self.toggles = {}
        self.system, self.device_rate, self.skipped = "Other", "48000", 0

    # What a user does

    def open(self, text, media):
        self.front = model.Project(text, media)
        self.projects.append(self.front)
        return self.front

    def press(self, action):
        self.run(self.home / "actions" / f"cuelatch - {action}.lua")

    def until(self, condition):
        """Runs the timer. The clock skips ahead while no bridge is at work."""
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            for script in list(self.scripts):
                self.resume(script, True)
            if self.tips[-1] and ("cuelatch: " not in self.tips[-1] or "Starting" in self.tips[-1]):
                self.skipped += 2
            time.sleep(0.002)

    def settle(self):
        self.until(lambda: not self.scripts)

    def quit(self):
        for script in list(self.scripts):
            self.resume(script, False)

    # Scripts

    def run(self, path):
        if "worker" in path.name:
            assert path not in [script.args[2] for script in self.scripts], (
                "REAPER would offer to terminate it"
            )
        script = subprocess.Popen([self.program, HOST, path, self.api], stdin=-1, stdout=-1)
        self.scripts.append(script)
        self.answer(script)

    def resume(self, script, reply):
        self.reply(script, reply)
        self.answer(script)

    def answer(self, script):
        for line in script.stdout:
            name, *words = line.decode().split()
            if name == "wait":
                return
            self.reply(script, getattr(self, name)(*map(self.from_lua, words)))
        self.scripts.remove(script)
        script.communicate()
        assert script.returncode == 0

    def reply(self, script, result):
        results = result if isinstance(result, tuple) else (result,)
        script.stdin.write(",".join(map(self.to_lua, results)).encode() + b"\n")
        script.stdin.flush()

    def from_lua(self, word):
        if word[0] == "s":
            return bytes.fromhex(word[1:]).decode()
        if word[0] == "n":
            return float(word[1:])
        return (
            self.pointers[word[1:]] if word[0] == "p" else {"TRUE": True, "FALSE": False, "NIL": None}[word]
        )

    def to_lua(self, value):
        if isinstance(value, str | bytes):
            data = value.encode() if isinstance(value, str) else value
            return '"' + "".join(f"\\{byte}" for byte in data) + '"'
        if value is None or isinstance(value, bool | int | float):
            return "nil" if value is None else str(value).lower()
        self.pointers[str(id(value))] = value
        return f"pointer({id(value)})"

    def never_deferred(self):
        if self.front:
            self.front.undo.append("ReaScript: Run")

    def shell(self, command):
        self.launched.append(command)
        return True

    def project(self, given):
        assert not given or given in self.projects
        return given or self.front

    def changed(self, thing):
        """Every edit must lie in an undo block of its own project."""
        while not isinstance(thing, model.Project):
            thing = thing.parent
        assert thing.depth == 1

    def get_value(self, thing, key):
        if key == "IP_TRACKNUMBER":
            return thing.parent.children.index(thing) + 1.0
        return 0.0 if self.old and key in ("C_LANEPLAYS", "I_FREEMODE") else float(thing.values[key])

    def set_value(self, thing, key, value):
        assert key in thing.values or key.startswith("P_EXT:")
        self.changed(thing)
        thing.values[key] = value
        return True

    def string(self, thing, key, value, is_set):
        if is_set:
            self.set_value(thing, key, value)
        return key in thing.values, thing.values.get(key, "")

    # The application

    def AddRemoveReaScript(self, add, section, path, commit):
        if not Path(path).is_file():
            return 0
        self.actions += [Path(path)] * (Path(path) not in self.actions)
        return 50_000 + self.actions.index(Path(path))

    def Main_OnCommand(self, command, flag):
        self.run(self.actions[int(command) - 50_000])

    def SetToggleCommandState(self, section, command, state):
        self.toggles[self.actions[int(command) - 50_000].stem] = state
        return True

    def RefreshToolbar2(self, section, command):
        pass

    def GetExtState(self, section, key):
        return self.state.get((section, key), "")

    def SetExtState(self, section, key, value, persist):
        self.state[section, key] = value

    def GetOS(self):
        return self.system

    def ExecProcess(self, command, timeout):
        assert timeout < 0
        self.shell(command)
        return "259\n"

    def time_precise(self):
        return time.monotonic() + self.skipped

    def GetAudioDeviceInfo(self, attribute, buffer):
        return bool(self.device_rate), {"SRATE": self.device_rate}[attribute]

    def GetMousePosition(self):
        return 100, 100

    def TrackCtl_SetToolTip(self, text, x, y, topmost):
        self.tips.append(text)

    def ShowMessageBox(self, text, title, kind):
        self.messages.append(text)
        return 1

    def GetUserInputs(self, title, count, captions, defaults):
        """Each of `answers` maps the first word of a caption to what is typed there; None cancels."""
        captions = captions.split(",")
        extras = dict(extra.split("=") for extra in captions[int(count) :])
        separator = extras.get("separator", ",")
        shown = dict(
            zip((c.split()[0] for c in captions[: int(count)]), defaults.split(separator), strict=True)
        )
        self.dialogs.append(shown)
        typed = self.answers.pop(0)
        return typed is not None, separator.join((typed or {}).get(key, old) for key, old in shown.items())

    def RecursiveCreateDirectory(self, path, ignored):
        try:
            Path(path).mkdir(parents=True)
        except OSError:
            return 0
        return 1

    def UpdateArrange(self):
        pass

    def TrackList_AdjustWindows(self, minor):
        pass

    # Projects

    def EnumProjects(self, index):
        return self.front if index == -1 else nth(self.projects, index), ""

    def SelectProjectInstance(self, project):
        self.front = project

    def ValidatePtr2(self, project, pointer, kind):
        return pointer in {"ReaProject*": self.projects}[kind]

    def GetPlayStateEx(self, project):
        return self.project(project).play_state

    def GetProjectPathEx(self, project, buffer):
        return str(self.project(project).media)

    def GetSetProjectInfo(self, project, key, value, is_set):
        project = self.project(project)
        return float({"PROJECT_SRATE": project.rate, "PROJECT_SRATE_USE": project.rate_fixed}[key])

    def GetProjExtState(self, project, section, key):
        value = self.project(project).state.get((section, key), "")
        return int(bool(value)), value

    def SetProjExtState(self, project, section, key, value):
        self.project(project).state[section, key] = value

    def Undo_BeginBlock2(self, project):
        self.project(project).depth += 1

    def Undo_EndBlock2(self, project, name, flags):
        self.project(project).depth -= 1
        self.project(project).undo.append(name)

    def GetSet_LoopTimeRange2(self, project, is_set, loop, start, end, seek):
        return tuple(map(float, self.project(project).selection))

    def EnumProjectMarkers2(self, project, index):
        if mark := nth(self.project(project).marks, index):
            return int(index) + 1, bool(mark.B_ISREGION), mark.D_STARTPOS, mark.D_ENDPOS, "", 1
        return 0, False, 0.0, 0.0, "", 0

    def GetNumRegionsOrMarkers(self, project):
        return len(self.project(project).marks)

    def GetRegionOrMarker(self, project, index, guid):
        return nth(self.project(project).marks, index)

    def GetRegionOrMarkerInfo_Value(self, project, mark, key):
        return float(getattr(mark, key))

    def TimeMap2_QNToTime(self, project, quarters):
        return self.project(project).tempo.to_time(quarters)

    def TimeMap2_timeToBeats(self, project, seconds):
        tempo = self.project(project).tempo
        quarters = tempo.to_quarters(seconds)
        bar, (start, _, top, bottom) = next(bar for bar in enumerate(tempo.bars()) if bar[1][1] > quarters)
        return (quarters - start) * bottom / 4, bar, top, None, bottom

    def TimeMap_GetMeasureInfo(self, project, bar):
        tempo = self.project(project).tempo
        start, end, top, bottom = next(islice(tempo.bars(), int(bar), None))
        return tempo.to_time(start), float(start), float(end), top, bottom, None

    # Tracks, items and takes

    GetMediaTrackInfo_Value = GetMediaItemInfo_Value = GetMediaItemTakeInfo_Value = get_value
    SetMediaTrackInfo_Value = SetMediaItemInfo_Value = SetMediaItemTakeInfo_Value = set_value
    GetSetMediaTrackInfo_String = GetSetMediaItemInfo_String = GetSetMediaItemTakeInfo_String = string

    def CountTracks(self, project):
        return len(self.project(project).children)

    def GetTrack(self, project, index):
        return nth(self.project(project).children, index)

    def GetTrackGUID(self, track):
        return track.guid

    def GetTrackName(self, track):
        return True, track.values["P_NAME"] or f"Track {track.parent.children.index(track) + 1}"

    def CountSelectedTracks(self, project):
        return sum(track.selected for track in self.project(project).children)

    def GetSelectedTrack(self, project, index):
        return nth([track for track in self.project(project).children if track.selected], index)

    def InsertTrackInProject(self, project, index, flags):
        self.changed(project)
        project.children.insert(int(index), model.new_track(project))

    def InsertTrackAtIndex(self, index, defaults):
        self.InsertTrackInProject(self.front, index, defaults)

    def items(self, project):
        return [item for track in self.project(project).children for item in track.children]

    def CountMediaItems(self, project):
        return len(self.items(project))

    def GetMediaItem(self, project, index):
        return nth(self.items(project), index)

    def GetTrackMediaItem(self, track, index):
        return nth(sorted(track.children, key=lambda item: item.values["D_POSITION"]), index)

    def GetMediaItem_Track(self, item):
        return item.parent

    def IsMediaItemSelected(self, item):
        return item.selected

    def AddMediaItemToTrack(self, track):
        self.changed(track)
        return model.new_item(track)

    def AddTakeToMediaItem(self, item):
        self.changed(item)
        return model.new_take(item)

    def CountTakes(self, item):
        return len(item.children)

    def GetMediaItemTake(self, item, index):
        return nth(item.children, index)

    def GetMediaItemTakeByGUID(self, project, guid):
        return next(
            (take for item in self.items(project) for take in item.children if take.guid == guid), None
        )

    def GetMediaItemTake_Item(self, take):
        return take.parent

    def GetActiveTake(self, item):
        return item.active

    def SetActiveTake(self, take):
        take.parent.active = take

    def CountTakeEnvelopes(self, take):
        return len(take.envelopes)

    def TakeFX_GetCount(self, take):
        return 0

    def GetMediaItemTake_Source(self, take):
        return take.source

    def SetMediaItemTake_Source(self, take, source):
        take.source = source
        return True

    def PCM_Source_CreateFromFile(self, path):
        if not Path(path).is_file():
            return None
        source = model.audio_source(Path(path), soundfile.info(path).duration)
        source.peaks = []
        return source

    def GetTakeName(self, take):
        return take.values["P_NAME"]

    def GetTakeNumStretchMarkers(self, take):
        return take.stretch_markers

    def GetMediaSourceFileName(self, source, buffer):
        return str(source.path)

    def GetMediaSourceType(self, source, buffer):
        return source.kind

    def GetMediaSourceParent(self, source):
        return source.parent

    def PCM_Source_GetSectionInfo(self, source):
        return bool(source.parent), source.section[0], source.seconds, source.section[1]

    def PCM_Source_BuildPeaks(self, source, mode):
        source.peaks.append(mode)
        return 50 * (len(source.peaks) < 3)

    # MIDI

    def TakeIsMIDI(self, take):
        return isinstance(take.source, model.MidiSource)

    def MIDI_GetAllEvts(self, take, buffer):
        return True, take.source.buffer()

    def MIDI_CountEvts(self, take):
        kinds = [data[0] >> 4 for _, _, data in take.source.events]
        return len(kinds), kinds.count(9), kinds.count(11), kinds.count(15)

    def GetMediaSourceLength(self, source):
        if not isinstance(source, model.MidiSource):
            return source.seconds, False
        return sum(event[0] for event in source.events) / source.ppq, True

    def MIDI_GetProjTimeFromPPQPos(self, take, tick):
        return take.source.to_time(tick)

    def MIDI_GetPPQPosFromProjTime(self, take, seconds):
        return take.source.to_tick(seconds)

    # Envelopes

    def GetTrackEnvelopeByChunkName(self, track, name):
        return track.envelopes.get(name)

    def GetEnvelopeStateChunk(self, envelope, buffer, undo):
        return True, f"<VOLENV2\nACT {envelope.active} -1\nVIS 1 1 1\n>\n"

    def GetEnvelopeScalingMode(self, envelope):
        return envelope.mode

    def ScaleFromEnvelopeMode(self, mode, raw):
        return model.from_raw(mode, raw)

    def Envelope_Evaluate(self, envelope, seconds, rate, samples):
        return int(samples), envelope.at(seconds), 0.0, 0.0, 0.0

    def CountEnvelopePointsEx(self, envelope, item):
        return len(envelope.points(int(item)))

    def GetEnvelopePointEx(self, envelope, item, index):
        seconds, raw, shape, tension = envelope.points(int(item))[int(index)]
        return True, seconds, raw, int(shape), tension, False

    def GetEnvelopePointByTimeEx(self, envelope, item, seconds):
        return sum(point[0] <= seconds for point in envelope.points(int(item))) - 1

    def CountAutomationItems(self, envelope):
        return len(envelope.items)

    def GetSetAutomationItemInfo(self, envelope, item, key, value, is_set):
        return getattr(envelope.items[int(item)], key)
