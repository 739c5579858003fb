-- Audio items as sketches. A span knows its sketch by the item's GUID.

local home = "@CUELATCH_HOME@"
local foley = dofile(home .. "/foley.lua")
local stacks = dofile(home .. "/lib/stacks.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

local sketches = {}

local SEAM = 1e-4 -- seconds by which the pieces of one recording may miss each other
local UNREAD = "A sketch's own envelopes and effects are not read; glue it, or draw volume on the track."

local function guid(item) return select(2, reaper.GetSetMediaItemInfo_String(item, "GUID", "", false)) end

--- How an item plays the file of a take, by default the active one. Nil for MIDI, video and empty items.
function sketches.audio(item, take)
  take = take or reaper.GetActiveTake(item)
  if not take or reaper.TakeIsMIDI(take) then return nil end
  local function value(key) return reaper.GetMediaItemTakeInfo_Value(take, key) end
  local source = reaper.GetMediaItemTake_Source(take)
  local audio = { take = take, rate = value("D_PLAYRATE"), offset = value("D_STARTOFFS"), section = 0 }
  audio.keeps_pitch, audio.shift = value("B_PPITCH") ~= 0, value("D_PITCH")
  audio.since, audio.till = tracks.bounds(item)
  audio.length = reaper.GetMediaSourceLength(source)
  audio.repeats = reaper.GetMediaItemInfo_Value(item, "B_LOOPSRC") ~= 0
  while reaper.GetMediaSourceParent(source) do
    local _, offset, _, reversed = reaper.PCM_Source_GetSectionInfo(source)
    audio.section, audio.reversed, audio.sectioned = audio.section + offset, audio.reversed or reversed, true
    source = reaper.GetMediaSourceParent(source)
  end
  audio.path = reaper.GetMediaSourceFileName(source, "")
  return audio.path ~= "" and reaper.GetMediaSourceType(source, "") ~= "VIDEO" and audio or nil
end

local function offset_at(audio, time) return audio.offset + (time - audio.since) * audio.rate end

--- The item's GUID if it can be a sketch: audio, and none of cuelatch's own.
function sketches.of(item)
  local track = reaper.GetMediaItem_Track(item)
  local ours = stacks.note(reaper.GetActiveTake(item)) or tracks.holds_takes(track)
  return not ours and sketches.audio(item) and guid(item) or nil
end

--- Where an item's sound ends. Recording over other items leaves one performance in several.
local function reach(item, audio)
  local till = audio.till
  for other in tracks.items(reaper.GetMediaItem_Track(item)) do
    local piece = math.abs(tracks.bounds(other) - till) < SEAM and sketches.audio(other)
    local same = piece and piece.path == audio.path and piece.rate == audio.rate
    if same and math.abs(piece.offset - offset_at(audio, till)) < SEAM then till = piece.till end
  end
  return till
end

local function find(track, sketch)
  for item in tracks.items(track) do
    local audio = guid(item) == sketch and sketches.audio(item)
    if audio then return audio, item end
  end
end

--- Whether a sketch is still on its track, throughout a stretch of time.
function sketches.lasts(track, sketch, start, seconds)
  local audio, item = find(track, sketch)
  return audio and foley.covers(audio.since, reach(item, audio), start, start + seconds)
end

--- An earlier take's start and length, or its sketch's if that has been moved or trimmed since.
function sketches.fit(track, sketch, start, seconds)
  if sketches.lasts(track, sketch, start, seconds) then return start, seconds end
  local audio = find(track, sketch) or error(foley.GONE, 0)
  return audio.since, audio.till - audio.since
end

--- Why a take's time does not run evenly through its file, if it does not.
function sketches.warped(audio)
  return audio.reversed and "is reversed"
    or reaper.GetTakeNumStretchMarkers(audio.take) > 0 and "has stretch markers"
end

--- The span's sketch, for `foley.add_sketch`. What would put the take out of sync is an error.
function sketches.read(track, span, notify)
  local audio = find(track, span.sketch) or error(foley.GONE, 0)
  local first, last = offset_at(audio, span.start), offset_at(audio, span.start + span.seconds)
  local outruns = (audio.repeats or audio.sectioned) and not foley.covers(0, audio.length, first, last)
  local fault = sketches.warped(audio) or outruns and "loops or runs past its source"
  if fault then
    error(string.format('The sketch "%s" %s; glue it first.', reaper.GetTakeName(audio.take), fault), 0)
  end
  if tracks.processed(audio.take) then notify(UNREAD) end
  audio.start = audio.section + first
  return audio
end

--- The file of the first audio item with this name.
function sketches.file_named(project, name)
  for index = 0, reaper.CountMediaItems(project) - 1 do
    local item = reaper.GetMediaItem(project, index)
    local take = reaper.GetActiveTake(item)
    local audio = take and reaper.GetTakeName(take) == name and sketches.audio(item)
    if audio then return audio.path end
  end
end

return sketches
