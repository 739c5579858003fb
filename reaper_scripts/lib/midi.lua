-- What a track's items play, as raw events in seconds.

local home = "@CUELATCH_HOME@"
local cuelatch = dofile(home .. "/cuelatch.lua")
local read_source = dofile(home .. "/lib/midi_source.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

local EDGE = 0.1 -- ticks; less than this of a note inside an item is rounding
local MAX_EVENTS = 500000 -- on the track, with its loops unrolled
local TOO_MANY = "The track plays more than 500,000 MIDI events or loops; shorten its looped items."
local UNREAD = "A take's own envelopes and effects are not read; draw volume on the track's envelope."

local function heard_takes(item)
  local function value(key) return reaper.GetMediaItemInfo_Value(item, key) end
  local track = reaper.GetMediaItem_Track(item)
  -- Before fixed lanes, REAPER gives 0 for C_LANEPLAYS as for any name that it does not know.
  local in_lanes = reaper.GetMediaTrackInfo_Value(track, "I_FREEMODE") == 2
  local takes, lane = {}, value("C_LANEPLAYS")
  if value("B_MUTE") ~= 0 or lane < 0 or (in_lanes and lane == 0) then return takes end
  for index = 0, reaper.CountTakes(item) - 1 do
    local take = reaper.GetMediaItemTake(item, index)
    if take and (value("B_ALLTAKESPLAY") ~= 0 or take == reaper.GetActiveTake(item)) then
      takes[#takes + 1] = reaper.TakeIsMIDI(take) and take or nil
    end
  end
  return takes
end

--- Adds a take's notes and controls to `played`, once for each time round its loop.
local function play(played, take, start, stop, looped)
  local notes, controls, length = read_source(take)
  local first = reaper.MIDI_GetPPQPosFromProjTime(take, start)
  local last = reaper.MIDI_GetPPQPosFromProjTime(take, stop)
  local shift = math.floor(reaper.GetMediaItemTakeInfo_Value(take, "D_PITCH") + 0.5)
  looped = looped and length > 0
  local first_pass = looped and math.floor((first + EDGE) / length) or 0
  local last_pass = looped and math.ceil((last - EDGE) / length) - 1 or 0
  if played.count + (last_pass - first_pass + 1) * (2 * #notes + #controls + 1) > MAX_EVENTS then
    error(TOO_MANY, 0)
  end
  for pass = first_pass, last_pass do
    local origin = pass * length
    local since, till = first - origin, last - origin
    -- Rounded, so that what ends one pass or item stays ahead of what starts the next.
    local function time(tick)
      local seconds = reaper.MIDI_GetProjTimeFromPPQPos(take, origin + math.min(math.max(tick, since), till))
      return math.floor(seconds * 1e8 + 0.5) / 1e8
    end
    for _, note in ipairs(notes) do
      local pitch = note.pitch + shift
      local inside = note.tick < till - EDGE and (note.tick >= since or note.stop > since + EDGE)
      if inside and pitch >= 0 and pitch < 128 then
        table.insert(played.notes, {
          start = time(note.tick), stop = time(note.stop), order = played.count,
          channel = note.channel, pitch = pitch, velocity = note.velocity,
        })
        played.count = played.count + 2
      end
    end
    for _, control in ipairs(controls) do
      if control.tick <= till then -- those before the item are caught up with at its start
        table.insert(played.controls, {
          time(control.tick), control.status, control.first, control.second, order = played.count,
        })
        played.count = played.count + 1
      end
    end
  end
end

--- Rows for /cuelatch/cue/midi, and whether any note sounds in the span.
return function(track, start, seconds, notify)
  local played, stop = { notes = {}, controls = {}, count = 0 }, start + seconds
  for item in tracks.items(track) do
    local since, till = tracks.bounds(item)
    for _, take in ipairs(heard_takes(item)) do
      play(played, take, since, till, reaper.GetMediaItemInfo_Value(item, "B_LOOPSRC") ~= 0)
      if tracks.processed(take) and since < stop and till > start then notify(UNREAD) end
    end
  end
  local rows, sounding = played.controls, false
  for _, note in ipairs(cuelatch.needed_notes(played.notes, played.controls, start, stop)) do
    rows[#rows + 1] = { note.start, 0x90 | note.channel, note.pitch, note.velocity, order = note.order }
    rows[#rows + 1] = { note.stop, 0x80 | note.channel, note.pitch, 0, order = note.order + 1 }
    sounding = sounding or (note.start < stop and note.stop > start)
  end
  for _, row in ipairs(rows) do row[1] = row[1] - start end
  table.sort(rows, function(a, b) return a[1] < b[1] or (a[1] == b[1] and a.order < b.order) end)
  return rows, sounding
end
