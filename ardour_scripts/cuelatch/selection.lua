-- What is selected, as spans: a source track's id, the take's bounds in samples, and perhaps a sketch.

local use = ...
local sketches, tracks = use("sketches"), use("tracks")

local selection = {}

local function region_track(region)
  local id = not region:playlist():isnil() and tracks.id(region:playlist())
  return tracks.find(function(track) return tracks.id(track:playlist()) == id end)
end

local function selected_tracks()
  local found = {}
  for _, route in ipairs(Editor:get_selection().tracks:routelist():table()) do
    found[#found + 1] = not route:to_track():isnil() and route:to_track() or nil
  end
  return found
end

--- Each selected stretch as a track, a start and a stop. A range goes before regions, and has no sketch.
local function stretches()
  local selected, found = Editor:get_selection(), {}
  for i, track in ipairs(selected.time:empty() and {} or selected_tracks()) do
    found[i] = { track, selected.time:start_sample(), selected.time:end_sample() }
  end
  if found[1] then return found end
  for _, region in ipairs(selected.regions:regionlist():table()) do
    local track = region_track(region)
    found[#found + 1] = track and { sketch = sketches.of(region, track), track, tracks.bounds(region) }
  end
  return found
end

local function check_ranges()
  if Editor:get_selection().time:size() > 1 then -- Lua is given only their outer ends
    error("Several ranges are selected; select one, or select regions for a batch.", 0)
  end
end

--- The selected range's start and stop in seconds, if there is one.
function selection.range()
  local time, rate = Editor:get_selection().time, Session:nominal_sample_rate()
  return not time:empty() and { time:start_sample() / rate, time:end_sample() / rate } or nil
end

--- Pairs of a selected audio region and its track.
function selection.selected_audio()
  local found = {}
  for _, region in ipairs(Editor:get_selection().regions:regionlist():table()) do
    local track = not region:to_audioregion():isnil() and region_track(region)
    found[#found + 1] = track and { region, track } or nil
  end
  return found
end

--- The highest audio region that sounds in a stretch of a track, and of equals the first.
local function top_region(track, start, stop)
  local top
  for _, region in ipairs(track and track:playlist():region_list():table() or {}) do
    local since, till = tracks.bounds(region)
    local sounds = since < stop and till > start and not (region:muted() or region:to_audioregion():isnil())
    if sounds and (not top or region:layer() > top:layer()) then top = region end
  end
  return top
end

--- The selected audio regions, or else the one in the range on each selected track. Ardour cannot select both
--- at once. If `touching`, a region that ends where the range starts is in it.
function selection.audio_regions(touching)
  check_ranges()
  local found, time = selection.selected_audio(), Editor:get_selection().time
  for _, track in ipairs(time:empty() and {} or selected_tracks()) do
    local start, stop = time:start_sample() - (touching and 1 or 0), time:end_sample()
    local takes = tracks.takes_of(track)
    local own, taken = top_region(track, start, stop), top_region(takes, start, stop)
    if not (taken and takes:is_selected()) then
      found[#found + 1] = own and { own, track } or taken and { taken, takes }
    end
  end
  return found[1] and found or error("Select the take or the audio region to work on, or a range on it.", 0)
end

function selection.spans()
  check_ranges()
  local spans, seen = {}, {}
  for _, stretch in ipairs(stretches()) do
    local span = { track = tracks.id(tracks.source(stretch[1])), start = stretch[2], stop = stretch[3] }
    span.sketch = stretch.sketch
    local key = table.concat({ span.track, span.start, span.stop, span.sketch }, " ")
    if not seen[key] then seen[key], spans[#spans + 1] = true, span end
  end
  if not spans[1] then error("Select a range on a track, or some regions, to render.", 0) end
  return spans
end

--- The sources of the selected tracks, or of the selected regions' tracks.
function selection.tracks()
  local found, seen = {}, {}
  local function add(track)
    local source = tracks.source(track)
    if not seen[tracks.id(source)] then seen[tracks.id(source)], found[#found + 1] = true, source end
  end
  for _, stretch in ipairs(stretches()) do add(stretch[1]) end
  for _, track in ipairs(selected_tracks()) do add(track) end
  if not found[1] then error("Select the track whose prompt and lanes you want to set.", 0) end
  return found
end

return selection
