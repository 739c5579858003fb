-- The cue for one span: its track's settings and, if the span has a `start`, its lanes.

local home = "@CUELATCH_HOME@"
local cuelatch = dofile(home .. "/cuelatch.lua")
local foley = dofile(home .. "/foley.lua")
local markers = dofile(home .. "/lib/markers.lua")
local read_midi = dofile(home .. "/lib/midi.lua")
local read_volume = dofile(home .. "/lib/volume.lua")
local sketches = dofile(home .. "/lib/sketches.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

local MAX_SECONDS = 600 -- the bridge's limit, checked before the work of reading
local SLACK = 1e-6 -- quarter notes or seconds that rounding may cost

local function sample_rate(project)
  local _, device_rate = reaper.GetAudioDeviceInfo("SRATE", "")
  local fixed = reaper.GetSetProjectInfo(project, "PROJECT_SRATE_USE", 0, false) ~= 0
  return not fixed and tonumber(device_rate) or reaper.GetSetProjectInfo(project, "PROJECT_SRATE", 0, false)
end

local function read_beats(project, start, seconds)
  local beats = {}
  local _, first_bar = reaper.TimeMap2_timeToBeats(project, start)
  for bar = first_bar, math.huge do
    local _, since, till, numerator, denominator = reaper.TimeMap_GetMeasureInfo(project, bar)
    for position = since, till - SLACK, cuelatch.beat_length(numerator, denominator) do
      local time = reaper.TimeMap2_QNToTime(project, position) - start
      if time > seconds - SLACK then return beats end
      if time > -SLACK then beats[#beats + 1] = math.max(time, 0) end
    end
  end
end

return function(span, notify)
  local project, start, seconds, settings = span.project, span.start, span.seconds, span.settings
  local track = tracks.by_guid(project, span.guid)
  if not track then error("The track was deleted or its project closed before it was read.", 0) end
  if seconds > MAX_SECONDS then
    error(string.format("The selection runs for %.0f s and a take may last %d s.", seconds, MAX_SECONDS), 0)
  end
  local cue = { prompt = settings.prompt, seconds = seconds, options = { rate = sample_rate(project) } }
  for _, name in ipairs({ "takes", "channels", "tail" }) do cue.options[name] = settings[name] end
  if span.loop then cue.options.loop, cue.options.tail = 1, 0 end
  foley.add_timbre(cue, settings.timbre, function(name) return sketches.file_named(project, name) end)
  if not start then return cue end

  cue.options.follow, cue.options.start = settings.follow, start
  span.sketch = foley.wanted(settings.follow) and span.sketch or nil
  if span.sketch then foley.add_sketch(cue, sketches.read(track, span, notify), settings) end
  if span.notice then notify(span.notice) end

  local follow = settings.follow:lower()
  local events, has_notes = read_midi(track, start, seconds, notify)
  cue.midi, cue.volume = events, read_volume(track, start, seconds, cue.options.rate)
  if settings.grid or follow:find("grid") then cue.beats = read_beats(project, start, seconds) end
  local hits_named = follow:find("hits") and tonumber(follow:match("hits%s*=([^,]*)") or "1") ~= 0
  if settings.markers or (hits_named and not has_notes) then
    cue.hits = markers.hits(project, start, seconds)
    if not cue.hits[1] then notify("There are no markers in the selection.") end
  end
  local recordings = cue.options.sketch or cue.options.timbre or span.original
  if follow == "auto" and not (cue.midi[1] or cue.volume[1] or cue.beats or cue.hits or recordings) then
    notify("Only the prompt steers: the track has no notes or volume envelope.")
  end
  return cue
end
