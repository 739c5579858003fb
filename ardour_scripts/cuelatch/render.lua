-- Sends the cues of some spans, and leaves the hook a ticket for each.

local use = ...
local foley, rework = use("foley"), use("rework")
local settings, tickets, tracks = use("settings"), use("tickets"), use("tracks")
local messages, midi, read_cue, sketches = use("messages"), use("midi"), use("cue"), use("sketches")

local function send(span, new_seed, track, chosen, played)
  span.sketch = foley.wanted(chosen.follow) and span.sketch or nil
  if span.sketch then sketches.fit(track, span) end
  local cue, notices = read_cue(track, span, chosen, midi.rows(played, span))
  if chosen.seed ~= "" and not new_seed then cue.options.seed = chosen.seed end
  local home = span.start / cue.options.rate
  span.note = rework.write_note({ seconds = cue.seconds, loop = span.loop, track = span.track, home = home })
  tickets.send(span, cue, notices)
end

return function(spans, new_seed)
  local sources = {}
  for _, span in ipairs(spans) do
    local track = tracks.by_id(span.track) or error("The track of the last render has been removed.", 0)
    if not settings.prompted(track) then return end
    sources[span.track] = sources[span.track] or { track, settings.read(track), midi.read(track) }
  end
  tickets.remember(spans)
  for _, span in ipairs(spans) do
    messages.attempt(send, span, new_seed, table.unpack(sources[span.track]))
  end
end
