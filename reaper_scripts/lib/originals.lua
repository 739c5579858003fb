-- Audio items as the originals of new takes. A span knows its original by the take's GUID.

local home = "@CUELATCH_HOME@"
local cuelatch = dofile(home .. "/cuelatch.lua")
local rework = dofile(home .. "/rework.lua")
local read_cue = dofile(home .. "/lib/cue.lua")
local sketches = dofile(home .. "/lib/sketches.lua")
local stacks = dofile(home .. "/lib/stacks.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

local originals = {}

local UNCOPIED = "A take's own envelopes and effects are not copied to the new take; glue it to keep them."

--- The span's original; nil if it was deleted, or its project closed.
function originals.take(span)
  local open = reaper.ValidatePtr2(0, span.project, "ReaProject*")
  return open and reaper.GetMediaItemTakeByGUID(span.project, span.original) or nil
end

--- A piece, for `rework.plan`.
local function read_piece(take, track)
  local piece = sketches.audio(reaper.GetMediaItemTake_Item(take), take)
  piece.name, piece.track = reaper.GetTakeName(take), track
  piece.position, piece.seconds = piece.since, (piece.till - piece.since) * piece.rate
  piece.note = not piece.sectioned and stacks.note(take) or nil
  piece.recorded = cuelatch.has_record(piece.path)
  return piece
end

--- A span for each audio item's active take. It gets its start and length when its cue is read.
function originals.spans(action, items, range)
  local project, spans = reaper.EnumProjects(-1), {}
  for i, item in ipairs(items) do
    local take, track = reaper.GetActiveTake(item), tracks.source(project, reaper.GetMediaItem_Track(item))
    local guid = reaper.GetTrackGUID(track)
    spans[i] = { project = project, track = track, guid = guid, action = action, range = range }
    spans[i].original = select(2, reaper.GetSetMediaItemTakeInfo_String(take, "GUID", "", false))
    spans[i].unprompted = not rework.needs_prompt(action, read_piece(take).recorded)
  end
  return spans
end

function originals.cue(span, notify)
  local take = originals.take(span)
  if not take then error("The item was deleted or its project closed before it was read.", 0) end
  local piece = read_piece(take, span.guid)
  local warped = sketches.warped(piece)
  if warped then error(string.format('"%s" %s; glue it first.', piece.name, warped), 0) end
  if tracks.processed(take) then notify(UNCOPIED) end

  local plan = rework.plan(span.action, piece, span.range)
  if plan.notice then notify(plan.notice) end
  span.skip, span.start, span.seconds, span.loop = plan.skip, plan.home, plan.seconds, plan.loop
  local track, sketch = tracks.by_guid(span.project, span.guid), plan.home and piece.note.sketch
  span.sketch = track and sketch and sketches.lasts(track, sketch, plan.home, plan.seconds) and sketch or nil
  local cue = read_cue(span, notify)
  rework.apply(cue, plan, piece, span.settings)
  span.start = plan.home
  return cue
end

return originals
