"""A stand-in for Live's Python API, loaded from an .als file without the bridge's reader.

Public names are those of the published stubs. What Live would keep to itself starts with an underscore.
"""

import gzip
import itertools
import math
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import soundfile

FADER = ([0, 0.4, 1], [-70, -18, 6])  # position to dB; true to Live only from 0.4 up


class LomObject:
    _deleted = False

    def __eq__(self, other):
        return self is other or (other is None and self._deleted)

    def __getattribute__(self, name):
        if not name.startswith("_") and self._deleted:
            raise TypeError("Python argument types did not match C++ signature")
        return super().__getattribute__(name)


class DeviceParameter:
    def __init__(self, automated=False):
        self.automation_state = int(automated)

    def str_for_value(self, value):
        return f"{np.interp(value, *FADER):.1f} dB" if value else "-inf dB"


class Envelope:
    def __init__(self, points):
        self._times, self._levels = zip(*points, strict=True)

    def value_at_time(self, time):
        return float(np.interp(np.interp(time, self._times, self._levels), *reversed(FADER)))


class MidiNote:
    def __init__(self, pitch, event):
        self.pitch, self.mute = pitch, event.get("IsEnabled") == "false"
        self.start_time, self.duration = float(event.get("Time")), float(event.get("Duration"))
        self.velocity, self.probability = float(event.get("Velocity")), float(event.get("Probability", 1))


class Clip(LomObject):
    """Notes come once each, in the clip's own time, whether or not they are played."""

    def __init__(self, parent, start, end):
        self.canonical_parent, self.start_time, self.end_time = parent, start, end
        self.name, self.muted, self.has_groove, self.has_envelopes = "", False, False, False
        self.is_arrangement_clip, self.is_midi_clip = not isinstance(parent, ClipSlot), False
        self.start_marker = self.loop_start = 0.0
        self.end_marker = self.loop_end = end - start
        self.looping = self.warping = True
        self.file_path, self._envelope, self.is_recording = "", None, False
        self.pitch_coarse = self.pitch_fine = self.warp_mode = 0
        self.warp_markers, self.gain = [], 0.4

    @property
    def sample_length(self):
        return soundfile.info(self.file_path).frames

    @property
    def sample_rate(self):
        return float(soundfile.info(self.file_path).samplerate)

    def beat_to_sample_time(self, beat):
        if not self.warping:
            raise RuntimeError("The sample is not warped")
        pairs = list(itertools.pairwise(self.warp_markers))
        a, b = next((pair for pair in pairs if beat < pair[1].beat_time), pairs[-1])
        pace = (b.sample_time - a.sample_time) / (b.beat_time - a.beat_time)
        return (a.sample_time + (beat - a.beat_time) * pace) * self.sample_rate

    def add_warp_marker(self, marker):
        if not 0 <= marker.sample_time <= self.sample_length / self.sample_rate:
            raise RuntimeError("Warp marker sample time is out of range.")
        self._set_markers([*self.warp_markers[:-1], marker])

    def remove_warp_marker(self, beat):
        self._set_markers(self._markers_but(beat))

    def move_warp_marker(self, beat, distance):
        (second,) = (at.sample_time for at in self.warp_markers if at.beat_time == beat)
        self._set_markers([*self._markers_but(beat), WarpMarker(second, beat + distance)])

    def _markers_but(self, beat):
        if beat not in [at.beat_time for at in self.warp_markers[:-1]]:
            raise RuntimeError("The specified warp marker doesn't exist")
        return [at for at in self.warp_markers[:-1] if at.beat_time != beat]

    def _set_markers(self, visible):
        """A hidden one follows them, at the pace of the last segment."""
        visible = sorted(visible, key=lambda at: at.beat_time)
        pairs = itertools.pairwise(visible)
        paces = [(b.sample_time - a.sample_time) / (b.beat_time - a.beat_time) for a, b in pairs]
        if not (self.warping and visible and all(60 / 999 <= pace <= 60 / 5 for pace in paces)):
            raise RuntimeError("Segment length out of range.")
        last, pace = visible[-1], paces[-1] if paces else 0.5
        self.warp_markers = [*visible, WarpMarker(last.sample_time + pace / 32, last.beat_time + 1 / 32)]

    def get_all_notes_extended(self):
        if not self.is_midi_clip:
            raise RuntimeError("Only MIDI clips have notes")
        return tuple(self._notes)

    def automation_envelope(self, parameter):
        return None if self.is_arrangement_clip else self._envelope


class NewClip(Clip):
    """Answers to its markers: in the Arrangement, only those of a clip that does not loop move its end."""

    _song = None

    def __setattr__(self, name, value):
        if self._song and name == "looping" and value and not self.warping:
            raise RuntimeError("Unwarped audio cannot be looped")
        super().__setattr__(name, value)
        if self._song and (self.loop_start >= self.loop_end or self.start_marker >= self.end_marker):
            raise RuntimeError("A clip cannot end before it starts")
        if self._song and name == "loop_end" and self.is_arrangement_clip and not self.looping:
            length = value - self.loop_start
            end = self.start_time + length if self.warping else self._song._after(self.start_time, length)
            self.end_time = end


def _audio_clip(parent, track, path, start):
    """Warped to a wrong guess at its tempo and its first beat, and covers twice the beats that it should."""
    if not track.has_audio_input or track.is_frozen or not Path(path).is_absolute():
        raise RuntimeError("Audio clips need an unfrozen audio track and a full path")
    song, seconds = track.canonical_parent, soundfile.info(path).duration
    assert song._in_undo_step
    beats = 2 * seconds * song.tempo / 60
    clip = NewClip(parent, start, start + beats)
    clip.file_path, clip._song = path, song
    clip._set_markers([WarpMarker(seconds * part, beats * (part - 0.1)) for part in (0.1, 0.5, 1)])
    return clip


class WarpMarker:
    def __init__(self, sample_time, beat_time):
        self.beat_time, self.sample_time = beat_time, sample_time  # the second is in seconds


def recorded_clip(parent, path, start, end, bpm=120):
    """Warped to the tempo at which it was played. The last marker is the hidden one."""
    clip = Clip(parent, start, end)
    clip.file_path, clip.looping = str(path), isinstance(parent, ClipSlot)
    clip.warp_markers = [WarpMarker(0, 0), WarpMarker(60 / bpm / 32, 1 / 32)]
    if isinstance(parent, ClipSlot):
        parent.clip = clip
    else:
        parent.arrangement_clips.append(clip)
    return clip


class ClipSlot(LomObject):
    def __init__(self, track):
        self.canonical_parent, self.clip = track, None

    @property
    def has_clip(self):
        return bool(self.clip)

    @property
    def is_recording(self):
        return bool(self.clip and self.clip.is_recording)

    def create_audio_clip(self, path):
        if self.clip:
            raise RuntimeError("The slot is not empty")
        self.clip = _audio_clip(self, self.canonical_parent, path, 0)
        return self.clip


class TakeLane(LomObject):
    def __init__(self, track):
        self.canonical_parent, self.arrangement_clips = track, []

    def create_audio_clip(self, path, start):
        self.arrangement_clips.append(_audio_clip(self, self.canonical_parent, path, start))
        return self.arrangement_clips[-1]


class Track(LomObject):
    """As before 12.2."""

    def __init__(self, song, name, audio):
        self.canonical_parent, self.name, self.has_audio_input = song, name, audio
        self.mute = self.arm = self.is_frozen = False
        self.can_be_armed = True
        self.devices, self.arrangement_clips, self._data = [], [], {}
        self.clip_slots = [ClipSlot(self) for _ in song.scenes]
        self.mixer_device = SimpleNamespace(volume=DeviceParameter())

    def get_data(self, key, default):
        return self._data.get(key, default)

    def set_data(self, key, value):
        self._data[key] = value

    def create_audio_clip(self, path, start):
        """Destroys what it overlaps."""
        new = _audio_clip(self, self, path, start)
        kept = [c for c in self.arrangement_clips if c.end_time <= start or c.start_time >= new.end_time]
        self.arrangement_clips = sorted([*kept, new], key=lambda clip: clip.start_time)


class TrackWithLanes(Track):
    """From 12.2 on."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.take_lanes = []

    def create_audio_clip(self, path, start):
        super().create_audio_clip(path, start)
        return next(clip for clip in self.arrangement_clips if clip.start_time == start)

    def create_take_lane(self):
        self.take_lanes.append(TakeLane(self))
        return self.take_lanes[-1]


class Song(LomObject):
    def __init__(self, path, lanes):
        live_set = ElementTree.fromstring(gzip.decompress(path.read_bytes())).find("LiveSet")
        self._track_type = TrackWithLanes if lanes else Track
        self._in_undo_step, self._undo_steps, self.can_redo = False, 0, False
        self.file_path, self.return_tracks = str(path), []
        self.record_mode = self.is_playing = False
        self.scenes = [LomObject(), LomObject()]
        self.loop_start, self.loop_length = 0.0, 16.0
        self.tracks = [self._track(xml) for xml in live_set.find("Tracks") if xml.tag != "ReturnTrack"]
        self.view = SimpleNamespace(selected_track=self.tracks[0], detail_clip=None)

        (main,) = (xml for xml in live_set if xml.tag in ("MainTrack", "MasterTrack"))
        self.tempo, automated = _control(main, "Tempo")
        self._tempos = [(float(e.get("Time")), float(e.get("Value"))) for e in _events(main, "Tempo")]
        self.master_track = SimpleNamespace(
            mixer_device=SimpleNamespace(song_tempo=DeviceParameter(automated))
        )
        power, beats = divmod(int(_control(main, "TimeSignature")[0]), 99)
        self.signature_numerator, self.signature_denominator = beats + 1, 2**power

    def create_audio_track(self, index):
        track = self.view.selected_track = self._track_type(self, "Audio", True)
        self.view.detail_clip = None
        for other in (*self.tracks, track):  # as with exclusive arming
            other.arm = other is track
        self.tracks.insert(len(self.tracks) if index == -1 else index, track)
        return track

    def create_scene(self, index):
        self.scenes.append(LomObject())
        for track in self.tracks:
            track.clip_slots.append(ClipSlot(track))
        return self.scenes[index]

    def begin_undo_step(self):
        self._in_undo_step = True

    def end_undo_step(self):
        self._in_undo_step, self._undo_steps = False, self._undo_steps + 1

    def _after(self, position, seconds):
        """The position that many seconds later. Good for tempo changes that are jumps on a beat."""
        if not self.master_track.mixer_device.song_tempo.automation_state:
            return position + seconds * self.tempo / 60
        while True:
            beat = math.floor(position) + 1
            pace = 60 / np.interp(beat - 0.5, *zip(*self._tempos, strict=True))
            if seconds <= (beat - position) * pace:
                return float(position + seconds / pace)
            position, seconds = beat, seconds - (beat - position) * pace

    def _track(self, xml):
        track = self._track_type(self, _value(xml, "Name/EffectiveName"), xml.tag == "AudioTrack")
        track.mixer_device.volume = DeviceParameter(_control(xml, "Volume")[1])
        track.devices = list(map(_device, xml.iterfind("DeviceChain/DeviceChain/Devices/*")))
        clips = xml.iterfind("DeviceChain/MainSequencer/*/ArrangerAutomation/Events/*[CurrentStart]")
        track.arrangement_clips = [_clip(track, clip) for clip in clips]
        return track


def _value(xml, path, default=None):
    return default if xml.find(path) is None else xml.find(path).get("Value")


def _events(track, name):
    target = track.find(f"DeviceChain/Mixer/{name}/AutomationTarget").get("Id")
    for envelope in track.iterfind("AutomationEnvelopes/Envelopes/*"):
        if _value(envelope, "EnvelopeTarget/PointeeId") == target:
            return envelope.findall("Automation/Events/*")
    return []


def _control(track, name):
    """Its value at the start, and whether it is automated."""
    if events := _events(track, name):
        return float(events[0].get("Value")), len(events) > 1
    return float(_value(track, f"DeviceChain/Mixer/{name}/Manual")), False


def _device(xml):
    branches = xml.findall("Branches/*")
    chains = [
        SimpleNamespace(devices=list(map(_device, b.iterfind("DeviceChain/*/Devices/*")))) for b in branches
    ]
    kind = 4 if xml.tag.startswith(("Midi", "MxDeviceMidi")) else 1
    return SimpleNamespace(class_name=xml.tag, type=kind, can_have_chains=bool(chains), chains=chains)


def _clip(track, xml):
    clip = Clip(track, float(_value(xml, "CurrentStart")), float(_value(xml, "CurrentEnd")))
    clip.name, clip.muted = _value(xml, "Name", ""), _value(xml, "Disabled") == "true"
    clip.is_midi_clip, clip.looping = xml.tag == "MidiClip", _value(xml, "Loop/LoopOn") == "true"
    clip.loop_start, clip.loop_end = float(_value(xml, "Loop/LoopStart")), float(_value(xml, "Loop/LoopEnd"))
    clip.start_marker = clip.loop_start + float(_value(xml, "Loop/StartRelative"))
    clip.has_envelopes = xml.find("Envelopes/Envelopes/*") is not None
    clip.has_groove = _value(xml, "GrooveSettings/GrooveId", "-1") != "-1"
    keys = xml.iterfind("Notes/KeyTracks/*")
    clip._notes = [MidiNote(int(_value(key, "MidiKey")), note) for key in keys for note in key.find("Notes")]
    return clip


def move_to_session(clip, row, volume=None):
    """As by dragging. `volume` is an envelope, in beats and dB."""
    track = clip.canonical_parent
    track.arrangement_clips.remove(clip)
    clip.canonical_parent, clip.is_arrangement_clip = track.clip_slots[row], False
    clip.canonical_parent.clip = clip
    clip.start_time, clip.end_time = math.nan, math.nan
    if volume:
        clip._envelope, clip.has_envelopes = Envelope(volume), True


class Timer:
    def __init__(self, callback, interval, repeat=False, start=False):
        self._callback, self._interval, self.running = callback, interval, start

    def start(self):
        self.running = True

    def stop(self):
        self.running = False


class ControlSurface:
    def __init__(self, host):
        self.song, self.show_message, self.log_message = (
            lambda: host.song,
            host.status.append,
            host.log.append,
        )

    def disconnect(self):
        pass


class Host:
    """Live, with one set open. `modules` are those that it offers a script."""

    def __init__(self, path, lanes=True):
        self.song, self.status, self.log, self.timers = Song(path, lanes), [], [], []

        def timer(**settings):
            self.timers.append(Timer(**settings))
            return self.timers[-1]

        live = SimpleNamespace(Base=SimpleNamespace(Timer=timer), Track=SimpleNamespace(Track=Track))
        live.Clip = SimpleNamespace(WarpMarker=WarpMarker)
        framework = SimpleNamespace(ControlSurface=ControlSurface)
        self.modules = {"Live": live, "_Framework": framework, "_Framework.ControlSurface": framework}

    def tick(self):
        for timer in self.timers:
            if timer.running:
                timer._callback()
