-- Finds what has just been recorded on the tracks that are being performed on.

local home = "@CUELATCH_HOME@"
local foley = dofile(home .. "/foley.lua")
local sketches = dofile(home .. "/lib/sketches.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

local performance = {}

local RECORDING = 4 -- a bit of the play state
local SEAM = 1e-4 -- seconds

function performance.recording(project)
  return reaper.ValidatePtr2(0, project, "ReaProject*") and reaper.GetPlayStateEx(project) & RECORDING ~= 0
end

--- An item's file, or its MIDI events if they hold a note.
local function content(item)
  local take = reaper.GetActiveTake(item)
  if take and reaper.TakeIsMIDI(take) then
    return select(2, reaper.MIDI_CountEvts(take)) > 0 and select(2, reaper.MIDI_GetAllEvts(take, ""))
  end
  return sketches.of(item) and sketches.audio(item).path
end

--- A track's items as spans. Those that abut and share their content are one.
local function add_phrases(spans, project, guid)
  local track, last = tracks.by_guid(project, guid), nil
  if not track then return end
  for item in tracks.items(track) do
    local held, start, stop = content(item), tracks.bounds(item)
    local abuts = last and math.abs(last.start + last.seconds - start) < SEAM
    if held and abuts and last.content == guid .. held then
      last.seconds = stop - last.start
    elseif held then
      last = { project = project, track = track, guid = guid, start = start, seconds = stop - start }
      last.content, last.sketch = guid .. held, sketches.of(item)
      spans[#spans + 1] = last
    end
  end
end

--- Gives a function for the timer, which gives the new spans; or nil once the project is closed.
function performance.begin(chosen)
  local project, guids = reaper.EnumProjects(-1), {}
  for i, track in ipairs(chosen) do guids[i] = reaper.GetTrackGUID(track) end
  local watch = foley.watch(function()
    local spans = {}
    for _, guid in ipairs(guids) do add_phrases(spans, project, guid) end
    return spans
  end, reaper.time_precise)
  return function()
    if reaper.ValidatePtr2(0, project, "ReaProject*") then return watch(performance.recording(project)) end
  end
end

return performance
