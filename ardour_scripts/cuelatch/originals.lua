-- Sends a cue for each audio region that is to be worked on, and leaves the hook a ticket for it.

local use = ...
local cuelatch, foley, rework = use("cuelatch"), use("foley"), use("rework")
local bounce, bridge = use("bounce"), use("bridge")
local library, messages, midi, read_cue = use("library"), use("messages"), use("midi"), use("cue")
local settings, sketches, tickets, tracks = use("settings"), use("sketches"), use("tickets"), use("tracks")

local UNCOPIED = "A region's gain envelope is not copied to the new take."

local function samples(seconds) return math.floor(seconds * Session:nominal_sample_rate() + 0.5) end

--- A piece, for `rework.plan`. Without a record it has no path, and stands for just what the region plays.
local function read_piece(region, source)
  local rate, note, path = Session:nominal_sample_rate(), library.find(region)
  local piece = { name = region:name(), track = tracks.id(source), rate = 1, offset = 0 }
  piece.position, piece.seconds = tracks.bounds(region) / rate, region:length():samples() / rate
  piece.length, piece.recorded = piece.seconds, note and cuelatch.has_record(path)
  if piece.recorded then
    piece.note, piece.path, piece.offset = note, path, region:start():samples() / rate
    piece.length = region:source(0):to_audiosource():readable_length() / rate
  end
  return piece
end

--- The source track's cue, with its lanes if the plan has a home.
local function track_cue(source, plan, sketch, chosen)
  if not plan.home then return read_cue(source, nil, chosen) end
  local span = { start = samples(plan.home), stop = samples(plan.home) + samples(plan.seconds) }
  span.sketch = foley.wanted(chosen.follow) and sketch or nil
  if not sketches.lasts(source, span) then span.sketch = nil end
  return read_cue(source, span, chosen, midi.rows(midi.read(source), span))
end

local function send(action, range, region, track, piece)
  local source, audio = tracks.source(track), region:to_audioregion()
  local chosen, plan = settings.read(source), rework.plan(action, piece, range)
  local sketch = tracks.holds_takes(track) and sketches.of(region, track) or nil
  local cue, notices = track_cue(source, plan, sketch, chosen)
  notices[#notices + 1] = plan.notice
  notices[#notices + 1] = audio:envelope_active() and UNCOPIED or nil

  local ticket = { track = tracks.id(track), original = tracks.id(region), sketch = sketch, loop = plan.loop }
  ticket.start, ticket.stop = tracks.bounds(region)
  ticket.zero, ticket.gain = ticket.start - region:start():samples(), audio:scale_amplitude()
  ticket.offset = samples(piece.offset - plan.skip)
  if action == "extend" then ticket.stop = ticket.start + samples(plan.seconds) end
  if not piece.path then
    ticket.scratch = bridge.mailbox .. "/ardour-" .. cuelatch.unique_name() .. ".wav"
    bounce(region, ticket.scratch)
    piece.path = ticket.scratch
  end
  cue.options.channels = math.min(audio:n_channels(), 2)
  rework.apply(cue, plan, piece, chosen)
  ticket.note = rework.write_note({
    seconds = plan.seconds, loop = plan.loop, track = piece.track, home = plan.home,
  })
  tickets.send(ticket, cue, notices)
end

--- `regions` are pairs of a region and its track. `range` is the selected one, in seconds.
return function(action, regions, range)
  local pieces = {}
  for i, pair in ipairs(regions) do
    local source = tracks.source(pair[2])
    pieces[i] = read_piece(pair[1], source)
    if rework.needs_prompt(action, pieces[i].recorded) and not settings.prompted(source) then return end
  end
  for i, pair in ipairs(regions) do messages.attempt(send, action, range, pair[1], pair[2], pieces[i]) end
end
