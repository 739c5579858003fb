-- The items on which takes stack. Each knows how long its cue was, so it can be trimmed or dragged open.

local stacks = {}

local SECONDS = "P_EXT:cuelatch_seconds"
local SKETCH = "P_EXT:cuelatch_sketch"

function stacks.create(track, start, seconds, rate)
  local item = reaper.AddMediaItemToTrack(track)
  for key, value in pairs({
    D_POSITION = math.floor(start * rate + 0.5) / rate,
    D_LENGTH = math.floor(seconds * rate + 0.5) / rate,
    D_FADEINLEN = 0, -- it would blunt an attack on the first beat
    B_LOOPSRC = 0,
    C_BEATATTACHMODE = 0, -- time, so that a tempo edit does not stretch it
  }) do
    reaper.SetMediaItemInfo_Value(item, key, value)
  end
  reaper.GetSetMediaItemInfo_String(item, SECONDS, string.format("%.9f", seconds), true)
  return item
end

--- Where the item's takes begin, and their cue's length. Nil for an item that cuelatch did not make.
function stacks.span(item)
  local seconds = tonumber((select(2, reaper.GetSetMediaItemInfo_String(item, SECONDS, "", false))))
  if not seconds then return nil end
  local take = reaper.GetActiveTake(item)
  local trimmed = take and reaper.GetMediaItemTakeInfo_Value(take, "D_STARTOFFS") or 0
  return reaper.GetMediaItemInfo_Value(item, "D_POSITION") - trimmed, seconds, trimmed
end

--- The GUID of the item that the latest take followed as its sketch, if it had one.
function stacks.sketch(item)
  return select(2, reaper.GetSetMediaItemInfo_String(item, SKETCH, "", false)):match(".+")
end

function stacks.set_sketch(item, sketch)
  reaper.GetSetMediaItemInfo_String(item, SKETCH, sketch or "", true)
end

return stacks
