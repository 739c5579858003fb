-- Source tracks, and the track below each that holds its takes. They are known by GUID, which survives
-- moving, renaming and undo.

local tracks = {}

local SOURCE = "P_EXT:cuelatch_source" -- on a takes track: its source's GUID

function tracks.text(track, key)
  return select(2, reaper.GetSetMediaTrackInfo_String(track, key, "", false))
end

local function find(project, wanted)
  for index = 0, reaper.CountTracks(project) - 1 do
    local track = reaper.GetTrack(project, index)
    if wanted(track, index) then return track end
  end
end

--- Nil if the track was deleted, or its project closed.
function tracks.by_guid(project, guid)
  if not reaper.ValidatePtr2(0, project, "ReaProject*") then return nil end
  return find(project, function(track) return reaper.GetTrackGUID(track) == guid end)
end

--- The source of a takes track; any other track is its own.
function tracks.source(project, track)
  return tracks.by_guid(project, tracks.text(track, SOURCE)) or track
end

function tracks.holds_takes(track) return tracks.text(track, SOURCE) ~= "" end

--- Where an item starts and stops.
function tracks.bounds(item)
  local start = reaper.GetMediaItemInfo_Value(item, "D_POSITION")
  return start, start + reaper.GetMediaItemInfo_Value(item, "D_LENGTH")
end

--- Whether a take has envelopes or effects of its own.
function tracks.processed(take) return reaper.CountTakeEnvelopes(take) + reaper.TakeFX_GetCount(take) > 0 end

function tracks.items(track)
  local index = -1
  return function()
    index = index + 1
    return reaper.GetTrackMediaItem(track, index)
  end
end

local function folder_step(track)
  return reaper.GetMediaTrackInfo_Value(track, "I_FOLDERDEPTH")
end

local function insert(project, index)
  if reaper.InsertTrackInProject then
    reaper.InsertTrackInProject(project, index, 0)
  else -- REAPER 6 adds tracks only to the project in front
    local front = reaper.EnumProjects(-1)
    if front ~= project then reaper.SelectProjectInstance(project) end
    reaper.InsertTrackAtIndex(index, false)
    if front ~= project then reaper.SelectProjectInstance(front) end
  end
  return reaper.GetTrack(project, index)
end

--- The indexes of a track and of the last in its folder, and the depth that is left after that one.
local function folder(project, source)
  local first = math.floor(reaper.GetMediaTrackInfo_Value(source, "IP_TRACKNUMBER")) - 1
  local last, depth = first, folder_step(source)
  while depth > 0 and last + 1 < reaper.CountTracks(project) do
    last = last + 1
    depth = depth + folder_step(reaper.GetTrack(project, last))
  end
  return first, last, depth
end

--- A source's takes track, if it has one. It is never in its folder, where the envelope would apply again.
function tracks.takes_of(project, source)
  local first, last = folder(project, source)
  return find(project, function(other, index)
    return (index < first or index > last) and tracks.text(other, SOURCE) == reaper.GetTrackGUID(source)
  end)
end

function tracks.add_for_takes(project, source)
  local _, last, depth = folder(project, source)
  local above = reaper.GetTrack(project, last)
  local track = insert(project, last + 1)
  -- The new track takes over closing any folders around the source.
  reaper.SetMediaTrackInfo_Value(above, "I_FOLDERDEPTH", folder_step(above) - depth)
  reaper.SetMediaTrackInfo_Value(track, "I_FOLDERDEPTH", math.min(depth, 0))
  local name = tracks.text(source, "P_NAME")
  reaper.GetSetMediaTrackInfo_String(track, "P_NAME", name == "" and "takes" or name .. " takes", true)
  reaper.GetSetMediaTrackInfo_String(track, SOURCE, reaper.GetTrackGUID(source), true)
  reaper.TrackList_AdjustWindows(false)
  return track
end

return tracks
