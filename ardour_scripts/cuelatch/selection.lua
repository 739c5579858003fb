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

function selection.spans()
  if Editor:get_selection().time:size() > 1 then -- Lua is given only their outer ends
    error("Several ranges are selected; select one, or select regions for a batch.", 0)
  end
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
