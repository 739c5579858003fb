-- Source tracks and their take tracks. Scripts can store nothing on a track but its comment, so each of our
-- values is a line there: "cuelatch NAME: VALUE".

local tracks = {}

local LINK = "takes of track"

function tracks.id(object) return object:to_stateful():id():to_s() end

function tracks.by_id(id)
  local route = Session:route_by_id(PBD.ID(id))
  return not route:isnil() and route:to_track() or nil
end

function tracks.get(track, name)
  return ("\n" .. track:comment()):match("\ncuelatch " .. name .. ": ([^\n]*)")
end

--- Nil removes the value. The rest of the comment is kept.
function tracks.set(track, name, value)
  local comment = ("\n" .. track:comment()):gsub("\ncuelatch " .. name .. ": [^\n]*", ""):sub(2)
  local line = value and "cuelatch " .. name .. ": " .. value:gsub("[\r\n]", " ")
  track:set_comment(line and (comment == "" and line or comment .. "\n" .. line) or comment, nil)
end

function tracks.find(wanted)
  for _, route in ipairs(Session:get_tracks():table()) do
    if wanted(route:to_track()) then return route:to_track() end
  end
end

--- The samples at which a region starts and stops.
function tracks.bounds(region)
  return region:position():samples(), (region:position() + region:length()):samples()
end

--- Nil if it is not on this track; `region_by_id` would find a removed one too.
function tracks.region(track, id)
  for _, region in ipairs(track:playlist():region_list():table()) do
    if tracks.id(region) == id then return region end
  end
end

function tracks.holds_takes(track) return tracks.get(track, LINK) ~= nil end

--- The track whose lanes count: for a take track, its source.
function tracks.source(track)
  local id = (tracks.get(track, LINK) or ""):match("^%d+")
  return id and tracks.by_id(id) or track
end

function tracks.takes_of(source)
  return tracks.find(function(other) return tracks.get(other, LINK) == tracks.id(source) end)
end

--- Made just below the source if there is none. It joins no group or VCA, so no fader but its own acts on it.
function tracks.for_takes(source)
  local track = tracks.takes_of(source)
  if track then return track end
  local name, order = source:name() .. " takes", source:presentation_info_ptr():order() + 1
  local made = Session:new_audio_track(2, 2, nil, 1, name, order, ARDOUR.TrackMode.Normal, false, false)
  if made:empty() then return nil end
  tracks.set(made:front(), LINK, tracks.id(source))
  return made:front()
end

return tracks
