-- What to render, as spans: a source track of the project in front, a start, a length and perhaps a sketch.

local home = "@CUELATCH_HOME@"
local foley = dofile(home .. "/foley.lua")
local markers = dofile(home .. "/lib/markers.lua")
local settings = dofile(home .. "/lib/settings.lua")
local sketches = dofile(home .. "/lib/sketches.lua")
local stacks = dofile(home .. "/lib/stacks.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

local selection = {}

local SLACK = 1e-4 -- seconds that rounding to a sample may cost
local NO_SKETCH = "The selected audio item is not the sketch, since the time selection is not within it."

local function add_span(spans, track, start, seconds, sketch, loop)
  local project = reaper.EnumProjects(-1)
  track = tracks.source(project, track)
  local guid = reaper.GetTrackGUID(track)
  if sketch then start, seconds = sketches.fit(track, sketch, start, seconds) end
  local key = string.format("%s %.4f %.4f %s", guid, start, seconds, sketch)
  if spans[key] then return end -- an item and its take are both selected
  spans[key] = true
  spans[#spans + 1] = { project = project, track = track, guid = guid, start = start, seconds = seconds }
  spans[#spans].sketch, spans[#spans].loop = sketch, loop
end

local function selected_items()
  local items = {}
  for index = 0, reaper.CountMediaItems(0) - 1 do
    local item = reaper.GetMediaItem(0, index)
    items[#items + 1] = reaper.IsMediaItemSelected(item) and item or nil
  end
  return items
end

local function item_spans(items, only_takes)
  local spans = {}
  for _, item in ipairs(items) do
    local track, take = reaper.GetMediaItem_Track(item), reaper.GetActiveTake(item)
    local note = stacks.note(take)
    if note then
      local sketch = tracks.holds_takes(track) and note.sketch or nil
      add_span(spans, track, stacks.start(take), note.seconds, sketch, only_takes and note.loop)
    elseif not only_takes then
      local start, seconds = tracks.bounds(item), reaper.GetMediaItemInfo_Value(item, "D_LENGTH")
      add_span(spans, track, start, seconds, sketches.of(item))
    end
  end
  return spans
end

--- A stretch of time has a sketch only where it lies within the selected one.
local function offer_sketch(span, item)
  local since, till = tracks.bounds(item)
  if reaper.GetMediaItem_Track(item) ~= span.track or not sketches.of(item) then return end
  if foley.covers(since, till, span.start, span.start + span.seconds) then
    span.sketch = sketches.of(item)
  else
    span.notice = NO_SKETCH
  end
end

--- The selected source tracks, or else that of the selected item.
function selection.tracks()
  local project, chosen = reaper.EnumProjects(-1), {}
  for index = 0, reaper.CountSelectedTracks(0) - 1 do
    local track = tracks.source(project, reaper.GetSelectedTrack(0, index))
    if not chosen[track] then chosen[track], chosen[#chosen + 1] = true, track end
  end
  if chosen[1] then return chosen end
  local item = selected_items()[1] or error("Select the track whose lanes the take should follow.", 0)
  return { tracks.source(project, reaper.GetMediaItem_Track(item)) }
end

--- The time selection's start and stop, if there is one.
function selection.range()
  local start, stop = reaper.GetSet_LoopTimeRange2(0, false, false, 0, 0, false)
  return stop > start and { start, stop } or nil
end

function selection.spans()
  local range, items, regions = selection.range(), selected_items(), markers.selected_regions()
  local timed = range and #regions < 2
  local untimed = not timed and #regions < 2
  local own = (#items > 1 or untimed) and item_spans(items) or {}
  if #own > 1 or (own[1] and untimed) then return own end
  if not timed and #regions == 0 then error("Select a stretch of time, items or regions to render.", 0) end

  local spans = {}
  for _, track in ipairs(selection.tracks()) do
    if timed then
      regions = settings.read(track).regions and markers.regions_within(table.unpack(range)) or {}
      regions[1] = regions[1] or range
    end
    for _, region in ipairs(regions) do add_span(spans, track, region[1], region[2] - region[1]) end
  end
  for _, span in ipairs(spans) do
    for _, item in ipairs(items) do offer_sketch(span, item) end
  end
  return spans
end

function selection.selected_audio()
  local items = {}
  for _, item in ipairs(selected_items()) do items[#items + 1] = sketches.audio(item) and item or nil end
  return items
end

local function add_overlapping(items, track, start, stop)
  for item in tracks.items(track) do
    local audio = sketches.audio(item)
    items[#items + 1] = audio and audio.since < stop and audio.till > start and item or nil
  end
end

--- The selected audio items, or else the selected tracks' takes in the time selection. If `touching`, that
--- includes a take which ends where it starts.
function selection.audio_items(touching)
  local items, range = selection.selected_audio(), selection.range()
  local chosen = reaper.CountSelectedTracks(0) > 0 or selected_items()[1]
  for _, source in ipairs(not items[1] and range and chosen and selection.tracks() or {}) do
    local track = tracks.takes_of(reaper.EnumProjects(-1), source)
    local start = range[1] + (touching and -SLACK or SLACK)
    if track then add_overlapping(items, track, start, range[2] - SLACK) end
  end
  return items[1] and items or error("Select the take or the audio item to work on.", 0)
end

function selection.remember(spans)
  local words = {}
  for i, span in ipairs(spans) do
    words[i] = ("%s %.9f %.9f %s %s"):format(span.guid, span.start, span.seconds, span.sketch, span.loop)
  end
  reaper.SetProjExtState(spans[1].project, "cuelatch", "last", table.concat(words, " "))
end

--- The spans of the selected takes, or else of the project's last render.
function selection.earlier_spans()
  local spans = item_spans(selected_items(), true)
  if spans[1] then return spans end
  local _, last = reaper.GetProjExtState(0, "cuelatch", "last")
  for guid, start, seconds, sketch, loop in last:gmatch("(%S+) (%S+) (%S+) (%S+) (%S+)") do
    local track = tracks.by_guid(reaper.EnumProjects(-1), guid)
    if track then
      add_span(spans, track, tonumber(start), tonumber(seconds), sketch:match("{.*"), loop == "true")
    end
  end
  return spans[1] and spans or error("There is no take to repeat; render a selection first.", 0)
end

return selection
