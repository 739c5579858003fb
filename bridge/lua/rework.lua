-- New takes from audio that is already on a track, for REAPER and Ardour. Times are in the file's own seconds
-- unless they are on the timeline. docs/scripts.md describes the interface.

local rework = {}

local SLACK = 1e-4 -- seconds that rounding to a sample may cost
local MAX_SECONDS = 600 -- the bridge's limit
local NOTE_OFF, NOTE_ON, CONTROL, DRUMS = 0x80, 0x90, 0xB0, 9
local DYNAMICS = { [7] = true, [11] = true }
local MOVED = "The take has been moved or stretched, so it keeps its own lanes instead of the track's."

--- What a host keeps with each take, as one line. `seconds` leaves out the tail. `home` is where on the
--- timeline the lanes of `track` were read, if they were.
function rework.write_note(note)
  local home = note.home and string.format("%.17g", note.home) or "-"
  local kind = note.loop and "loop" or "once"
  return string.format("1 %.17g %s %s %s %s", note.seconds, kind, note.track, home, note.sketch or "-")
end

function rework.read_note(line)
  local seconds, kind, track, home, sketch = line:match("^1 (%S+) (%a+) (%S+) (%S+) (%S+)$")
  if not tonumber(seconds) then return nil end
  local note = { seconds = tonumber(seconds), loop = kind == "loop", track = track, home = tonumber(home) }
  note.sketch = sketch ~= "-" and sketch or nil
  return note
end

--- Whether the track must have a prompt. Otherwise the take's record has one.
function rework.needs_prompt(action, recorded)
  return action == "restyle" or (action ~= "same" and not recorded)
end

local function refuse(piece, fault) error(string.format('"%s" %s.', piece.name, fault), 0) end

--- The part of the result that a range of the timeline covers. `lead` is where in it the piece begins.
local function part(piece, range, lead, period)
  if not range then error("Select the stretch of time to redo.", 0) end
  local since = math.max((range[1] - piece.position) * piece.rate, 0) + lead
  local till = math.min((range[2] - piece.position) * piece.rate, piece.seconds) + lead
  local laps = period and (since + SLACK) // period * period or 0
  if period and till - laps > period + SLACK then
    refuse(piece, "repeats within the selected time; select a part of one pass")
  end
  return math.max(since - laps, 0), till - laps
end

--- Which stretch of a piece an action works on, and how long the result is.
function rework.plan(action, piece, range)
  if action == "same" and not piece.recorded then
    refuse(piece, "has no record of how it was rendered; restyle it instead")
  end
  if piece.length <= 0 then refuse(piece, "is offline or empty") end
  local note = piece.note or {}
  local laps = piece.repeats and (piece.offset + SLACK) // piece.length * piece.length or 0
  local offset = piece.offset - laps
  local wraps = piece.repeats and offset + piece.seconds > piece.length + SLACK
  -- A loop stays one only if all of it is worked on.
  local whole = action ~= "extend" and (wraps or (note.loop and action ~= "loop"))
  local first = not whole and offset > SLACK and offset or 0
  local lead, body = offset - first, ((note.loop or not wraps) and note.seconds or piece.length) - first
  local heard = (whole and piece.length or math.min(offset + piece.seconds, piece.length)) - first
  if heard < SLACK then refuse(piece, "plays none of its file") end

  local plan = { action = action, first = first, skip = laps + first, loop = whole or action == "loop" }
  -- What is heard of a take's tail stays a tail.
  plan.kept = body > SLACK and heard > body - SLACK and body or heard
  plan.seconds = plan.kept
  if action == "redo" then
    local since, till = part(piece, range, lead, wraps and piece.length)
    if till > plan.kept + SLACK then plan.kept, plan.seconds = heard, heard end
    plan.part = { since, math.min(till, plan.seconds) }
    if plan.part[2] - since < SLACK then refuse(piece, "does not sound in the selected time") end
  elseif action == "extend" then
    local stop, asked = lead + piece.seconds, range and lead + (range[2] - piece.position) * piece.rate
    local past = asked and asked > plan.kept + SLACK and asked > stop - SLACK
    plan.seconds = past and asked or math.min(math.max(2 * plan.kept, stop), MAX_SECONDS)
    if plan.seconds < plan.kept + SLACK then refuse(piece, "is already as long as a take may be") end
  elseif action == "loop" and not whole then
    if lead < -SLACK then refuse(piece, "starts before its file does; trim it first") end
    if piece.seconds > plan.kept + SLACK then plan.kept, plan.seconds = heard, piece.seconds end
  end
  if plan.seconds > MAX_SECONDS then
    refuse(piece, string.format("would run for %.0f s and a take may last %d s", plan.seconds, MAX_SECONDS))
  end
  plan.overhang = heard - plan.seconds

  local unmoved = note.home and math.abs(piece.position - offset - note.home) < SLACK
  if unmoved and piece.rate == 1 and piece.track == note.track then plan.home = note.home + first end
  plan.notice = note.home and not plan.home and action == "same" and MOVED or nil
  return plan
end

--- Whether a cue's notes and hits all lie in the stretch that is kept, leaving the rest silent.
local function runs_out(cue, plan)
  local middle, starts, held = (plan.kept + plan.seconds) / 2, {}, 0
  for i, time in ipairs(cue.hits or {}) do starts[i] = time end
  for _, row in ipairs(cue.midi or {}) do
    local kind = row[2] & 0xF0
    if kind == NOTE_ON then starts[#starts + 1] = row[1] end
    if row[1] < middle then held = held + (kind == NOTE_ON and 1 or kind == NOTE_OFF and -1 or 0) end
  end
  for _, time in ipairs(starts) do
    if time > plan.kept - SLACK and time < plan.seconds - SLACK then return false end
  end
  return starts[1] ~= nil and held == 0
end

--- The start of a list to follow, without the lanes that a cue lacks. The record's would stand in for them.
local function switched_off(cue)
  local has = { volume = (cue.volume or {})[1], hits = (cue.hits or {})[1], grid = cue.beats }
  has.timbre = cue.options.timbre
  local velocity
  for _, row in ipairs(cue.midi or {}) do
    if row[2] & 0xF0 == NOTE_ON then
      velocity, has[row[2] & 0x0F == DRUMS and "hits" or "notes"] = velocity or row[4], true
      has.volume = has.volume or row[4] ~= velocity
    end
    has.volume = has.volume or (row[2] & 0xF0 == CONTROL and DYNAMICS[row[3]])
  end
  local list = ""
  for _, lane in ipairs({ "volume", "notes", "hits", "grid", "timbre" }) do
    if not has[lane] then list = list .. lane .. "=0," end
  end
  return list
end

--- Turns a cue with the track's settings, and with its lanes if the plan has a `home`, into the plan's.
function rework.apply(cue, plan, piece, settings)
  local options, action = cue.options, plan.action
  cue.seconds, options.loop = plan.seconds, nil
  if action ~= "redo" then options.loop = plan.loop and 1 or 0 end -- a repair leaves the join as it is
  options.from, options["from-seconds"] = piece.path, plan.kept
  options["from-start"] = (piece.section or 0) + plan.first
  if plan.loop then
    options.tail = 0
  elseif type(options.tail) == "number" then
    options.tail = math.max(options.tail, plan.overhang)
  end
  if action == "same" then
    options.takes = 1
    if plan.home then options.follow = switched_off(cue) .. options.follow end
  elseif not rework.needs_prompt(action, piece.recorded) then
    cue.prompt, options.timbre = "", nil -- the track may have gone on to another sound
  end
  if action == "vary" or action == "restyle" then options.vary = settings[action] end
  if plan.part then
    options.redo = string.format("%.9f-%.9f", plan.part[1], math.floor(plan.part[2] * 1e9) / 1e9)
  end
  if action == "extend" and runs_out(cue, plan) then -- the bridge repeats the take's own instead
    cue.midi, cue.hits, plan.home = nil, nil, nil
  end
end

return rework
