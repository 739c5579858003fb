-- A span's cue: its track's lanes, in seconds from the span's start.

local use = ...
local cuelatch, foley, sketches = use("cuelatch"), use("foley"), use("sketches")

local MAX_SECONDS = 600 -- the bridge refuses more, so reading the lanes would only hold Ardour up
local ALL_CHANNELS = 0 -- an ARDOUR::ChannelMode; Lua is given neither the names nor the channels
local NOT_PLAYING = "The track's fader automation is not followed, because it is set to Manual or Write."
local FILTERED = "The track's playback channel filter is not applied, because scripts cannot read it."
local NO_MARKERS = "There are no markers in the selection to take as hits."

local function volume(track, span, rate, notices)
  local lists, corners = {}, {}
  for i, control in ipairs({ track:gain_control(), track:trim_control() }) do
    local list = not control:isnil() and control:alist()
    local drawn = list and (list:size() > 1 or (list:size() == 1 and list:events():front().value ~= 1))
    local state = drawn and control:automation_state()
    if state == ARDOUR.AutoState.Off or state == ARDOUR.AutoState.Write then
      notices[#notices + 1] = i == 1 and NOT_PLAYING or nil
    elseif drawn then
      lists[#lists + 1] = list
      for _, event in ipairs(list:events():table()) do
        corners[#corners + 1] = (event.when:samples() - span.start) / rate
      end
    end
  end
  local function gain_at(time)
    local gain, at = 1, Temporal.timepos_t(span.start + math.floor(time * rate + 0.5))
    for _, list in ipairs(lists) do gain = gain * list:eval(at) end
    return gain
  end
  return lists[1] and cuelatch.trace(gain_at, corners, (span.stop - span.start) / rate)
end

local function beats(span, rate)
  local map, times = Temporal.TempoMap.read(), {}
  local function meter_at(tick)
    local meter = map:meter_at(Temporal.timepos_t.from_ticks(tick + 1)) -- at a change it gives the old one
    local quarters = cuelatch.beat_length(meter:divisions_per_bar(), meter:note_value())
    return meter:to_point():time():ticks(), math.floor(quarters * Temporal.ticks_per_beat)
  end
  local tick = Temporal.timepos_t(span.start):ticks()
  local since, beat = meter_at(tick)
  tick = tick - (tick - since) % beat
  while true do
    local sample = map:sample_at_beats(Temporal.timepos_t.from_ticks(tick):beats())
    if sample >= span.stop - 1 then return times end
    if sample >= span.start - 1 then times[#times + 1] = math.max(sample - span.start, 0) / rate end
    local change, next_beat = meter_at(tick + beat)
    tick, beat = change > tick and change or tick + beat, next_beat
  end
end

local function markers(span, rate)
  local times = {}
  for _, location in ipairs(Session:locations():list():table()) do
    local time = (location:start():samples() - span.start) / rate
    local plain = location:is_mark() and not location:is_hidden() and not location:is_cue_marker()
    if plain and time >= 0 and time < (span.stop - span.start) / rate then times[#times + 1] = time end
  end
  table.sort(times)
  return times
end

--- `events` are the span's rows, from midi.lua. Gives the cue and a list of notices. Without a span it has
--- only the track's settings.
return function(track, span, settings, events)
  local rate, notices = Session:nominal_sample_rate(), {}
  local cue = { prompt = settings.prompt, midi = {} }
  cue.options = { rate = rate, takes = settings.takes, tail = settings.tail }
  cue.options.channels = 2 -- Ardour's panner would take 3 dB off a mono take
  foley.add_timbre(cue, settings.timbre, sketches.file_named)
  if not span then return cue, notices end

  cue.seconds, cue.options.follow = (span.stop - span.start) / rate, settings.follow
  cue.options.start = span.start / rate
  if span.loop then cue.options.loop, cue.options.tail = 1, 0 end
  if cue.seconds > MAX_SECONDS then return cue, notices end
  for i, event in ipairs(events) do
    cue.midi[i] = { (event[1] - span.start) / rate, table.unpack(event, 2) }
  end
  if span.sketch then foley.add_sketch(cue, sketches.read(track, span, notices), settings) end
  cue.volume = volume(track, span, rate, notices)
  local follow = settings.follow:lower()
  if settings.grid or follow:find("grid") then cue.beats = beats(span, rate) end
  if settings.markers or (follow:find("hits") and not events[1]) then cue.hits = markers(span, rate) end
  if settings.markers and not cue.hits[1] then notices[#notices + 1] = NO_MARKERS end
  if events[1] and track:to_midi_track():get_playback_channel_mode() ~= ALL_CHANNELS then
    notices[#notices + 1] = FILTERED
  end
  return cue, notices
end
