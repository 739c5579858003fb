-- Recordings as sketches, for REAPER and Ardour. docs/scripts.md describes the interface.

local foley = {}

local SLACK = 1e-4 -- seconds that rounding to a sample may cost
local FILING_TIME = 30 -- seconds after a recording within which the host shows what it recorded
local STRAGGLING = 1 -- seconds between the first track's recording and the last's

foley.GONE = "The recording that the take followed is no longer on its track; select the one to follow."

--- Whether the lanes to follow, as typed, leave room for a sketch.
function foley.wanted(follow)
  local strengths = {}
  for lane, strength in follow:lower():gmatch("(%a+)%s*=?([^,]*)") do
    strengths[lane] = tonumber(strength) or 1
  end
  return (strengths.sketch or strengths.auto or 0) ~= 0
end

--- Whether the stretch from `since` to `till` holds the one from `start` to `stop`.
function foley.covers(since, till, start, stop)
  return start > since - SLACK and stop < till + SLACK
end

--- Makes a recording the cue's sketch. `start` is where in the file the take begins, `rate` how fast it is
--- played, and `shift` its own semitones, which add to those of the settings.
function foley.add_sketch(cue, sketch, settings)
  local options = cue.options
  options.sketch, options["sketch-start"] = sketch.path, sketch.start
  options["sketch-rate"], options["sketch-keeps-pitch"] = sketch.rate, sketch.keeps_pitch and 1 or 0
  options.literal = settings.literal ~= "" and settings.literal or nil
  options.transpose = settings.transpose ~= "" and settings.transpose or nil
  if (sketch.shift or 0) ~= 0 then options.transpose = (options.transpose or 0) + sketch.shift end
end

--- `named` is a file's full path, or a name for which `file_of` gives one.
function foley.add_timbre(cue, named, file_of)
  named = named:match("^%s*(.-)%s*$")
  if named == "" then return end
  local path = named:match('^"(.*)"$') or named -- Windows copies a path with quotes
  cue.options.timbre = (path:find("^[/\\]") or path:find("^%a:[/\\]")) and path or file_of(named)
    or error('The timbre "' .. named .. '" is neither the name of audio here nor the full path of a file.', 0)
end

--- A function to call from the host's timer, with whether it is recording. After each recording it gives
--- the new ones of `list()`, once. They are told by their `content`, which a split or a trim leaves alone.
function foley.watch(list, clock)
  local known, deadline
  return function(recording)
    local fresh = {}
    if recording and (deadline or not known) then
      known, deadline = {}, nil
      for _, piece in ipairs(list()) do known[piece.content] = true end
    elseif known and not recording then
      for _, piece in ipairs(list()) do fresh[#fresh + 1] = not known[piece.content] and piece or nil end
      for _, piece in ipairs(fresh) do known[piece.content] = true end
      deadline = math.min(deadline or math.huge, clock() + (fresh[1] and STRAGGLING or FILING_TIME))
      if clock() > deadline then known = nil end
    end
    return fresh
  end
end

return foley
