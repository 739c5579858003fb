-- The items on which takes stack. Each take has a note of its cue, so it can be trimmed or dragged open.

local home = "@CUELATCH_HOME@"
local rework = dofile(home .. "/rework.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

local stacks = {}

local NOTE = "P_EXT:cuelatch"

local function set(item, values)
  for key, value in pairs(values) do reaper.SetMediaItemInfo_Value(item, key, value) end
end

function stacks.create(track, start, seconds, rate)
  local item = reaper.AddMediaItemToTrack(track)
  set(item, {
    D_POSITION = math.floor(start * rate + 0.5) / rate,
    D_LENGTH = math.floor(seconds * rate + 0.5) / rate,
    D_FADEINLEN = 0, -- it would blunt an attack on the first beat
    B_LOOPSRC = 0,
    C_BEATATTACHMODE = 0, -- time, so that a tempo edit does not stretch it
  })
  return item
end

--- Nil for no take, or for one that cuelatch did not make.
function stacks.note(take)
  return take and rework.read_note((select(2, reaper.GetSetMediaItemTakeInfo_String(take, NOTE, "", false))))
end

--- Where on the timeline a take's file begins, and how much is trimmed off it.
function stacks.start(take)
  local trimmed = reaper.GetMediaItemTakeInfo_Value(take, "D_STARTOFFS")
  return tracks.bounds(reaper.GetMediaItemTake_Item(take)) - trimmed, trimmed
end

--- The item that holds a take of this span, and how much is trimmed off its start.
function stacks.find(track, start, seconds, rate)
  for item in tracks.items(track) do
    for index = 0, reaper.CountTakes(item) - 1 do
      local take = reaper.GetMediaItemTake(item, index)
      local note = stacks.note(take)
      if note and math.abs(note.seconds - seconds) < 1 / rate then
        local since, trimmed = stacks.start(take)
        if math.abs(since - start) < 1 / rate then return item, trimmed end
      end
    end
  end
end

--- Readies an item for a loop, or for a take that would repeat off the beat in a loop's place.
function stacks.set_looping(item, loop)
  if loop then return set(item, { B_LOOPSRC = 1, D_FADEINLEN = 0, D_FADEOUTLEN = 0 }) end
  if (stacks.note(reaper.GetActiveTake(item)) or {}).loop then set(item, { B_LOOPSRC = 0 }) end
end

--- Adds a span's take from an imported file, and makes it the active one.
function stacks.add(item, file, values, span)
  local take = reaper.AddTakeToMediaItem(item)
  local note = { seconds = span.seconds, loop = span.loop, track = span.guid, home = span.start }
  note.sketch = span.sketch
  reaper.SetMediaItemTake_Source(take, file.audio)
  for key, value in pairs(values) do reaper.SetMediaItemTakeInfo_Value(take, key, value) end
  reaper.GetSetMediaItemTakeInfo_String(take, "P_NAME", file.name, true)
  reaper.GetSetMediaItemTakeInfo_String(take, NOTE, rework.write_note(note), true)
  reaper.SetActiveTake(take)
end

return stacks
