-- Renders what has just been recorded on the tracks whose Perform switch is on.

local use = ...
local bridge, foley, render = use("bridge"), use("foley"), use("render")
local settings, sketches, tracks = use("settings"), use("sketches"), use("tracks")

local function silent(region)
  local notes = region:to_midiregion()
  return not notes:isnil() and ARDOUR.LuaAPI.note_list(notes:model()):empty()
end

-- Of every source track, since the switch may go on in mid-recording.
local function regions()
  local found = {}
  for _, route in ipairs(Session:get_tracks():table()) do
    local track = route:to_track()
    for _, region in ipairs(tracks.holds_takes(track) and {} or track:playlist():region_list():table()) do
      found[#found + 1] = { track = track, region = region, content = tracks.id(region:source(0)) }
    end
  end
  return found
end

local watch, recording = foley.watch(regions, bridge.clock), false

-- Ardour makes its regions only once the transport stops, also after a punch.
return function()
  recording = Session:actively_recording() or (recording and Session:transport_rolling())
  local spans = {}
  for _, piece in ipairs(watch(recording)) do
    local track, region = piece.track, piece.region
    local chosen, armed = settings.read(track), track:rec_enable_control():get_value() ~= 0
    if armed and chosen.perform and not (silent(region) or sketches.is_take(region)) then
      if chosen.prompt == "" then error("Give " .. track:name() .. " a prompt in its settings.", 0) end
      local start, stop = tracks.bounds(region)
      spans[#spans + 1] = { track = tracks.id(track), start = start, stop = stop, layer = region:layer() }
      spans[#spans].sketch = sketches.of(region, track)
    end
  end
  table.sort(spans, function(a, b) return a.layer < b.layer end) -- a loop's last pass lands on top
  if spans[1] then render(spans) end
end
