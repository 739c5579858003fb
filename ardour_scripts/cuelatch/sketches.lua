-- Audio regions as sketches. A span knows its sketch by the region's id. Scripts can store nothing on a
-- region but its name, so a take's name ends in a mark, and in its sketch's id if it had one.

local use = ...
local foley, tracks = use("foley"), use("tracks")

local sketches = {}

local MARK = " · cuelatch"
local BLOCK = 65536 -- samples read at once
local UNREAD = "A sketch's gain envelope is not read; draw volume on the track's fader."

function sketches.mark(take, sketch)
  take:set_name(take:name() .. MARK .. (sketch and " from " .. sketch or ""))
end

function sketches.is_take(region) return region:name():find(MARK, 1, true) ~= nil end

--- The id of the sketch that a region stands for: its own if it is a recording, and for a take its sketch's.
function sketches.of(region, track)
  if region:to_audioregion():isnil() then return nil end
  if tracks.holds_takes(track) then return region:name():match(MARK .. " from (%d+)") end
  return not sketches.is_take(region) and tracks.id(region) or nil
end

local function find(track, span) return tracks.region(track, span.sketch) or error(foley.GONE, 0) end

--- Whether a span's sketch is still on its track, throughout the span.
function sketches.lasts(track, span)
  local region = tracks.region(track, span.sketch)
  if not region then return false end
  local since, till = tracks.bounds(region)
  return foley.covers(since, till, span.start, span.stop)
end

--- A span as it is, or with its sketch's bounds if that has been moved or trimmed since.
function sketches.fit(track, span)
  if not sketches.lasts(track, span) then span.start, span.stop = tracks.bounds(find(track, span)) end
end

--- Ardour keeps each channel in a file of its own, and a microphone may be on either side of a stereo track.
local function loudest_source(region)
  local readable, count = region:to_audioregion():to_readable(), region:length():samples()
  local channels = readable:n_channels()
  local loudest, highest, memory = region:source(0), 0, ARDOUR.DSP.DspShm(BLOCK)
  for channel = 0, channels > 1 and channels - 1 or -1 do
    local peak = 0
    for at = 0, count - 1, BLOCK do
      local read = readable:read(memory:to_float(0), at, math.min(BLOCK, count - at), channel)
      peak = ARDOUR.DSP.compute_peak(memory:to_float(0), read, peak)
    end
    if peak > highest then loudest, highest = region:source(channel), peak end
  end
  return loudest
end

local function source_of(region)
  local source = loudest_source(region)
  if source:to_filesource():isnil() then
    error('"' .. region:name() .. '" is a combined region; consolidate its range first.', 0)
  end
  return source
end

--- A file that was linked, not imported, plays at the session's rate whatever its own. Ardour 7 does not tell
--- that rate, but resamples a file that a script loads.
local function play_rate(source)
  if source:to_filesource():within_session() then return 1 end
  local resampled = ARDOUR.Readable.load(Session, source:to_filesource():path()):at(0)
  return resampled:readable_length() / source:to_audiosource():readable_length()
end

--- The span's sketch, for `foley.add_sketch`. Stretching or reversing a region gives it a new file.
function sketches.read(track, span, notices)
  local region = find(track, span)
  local source = source_of(region)
  if region:to_audioregion():envelope_active() then notices[#notices + 1] = UNREAD end
  local first = region:start():samples() + span.start - tracks.bounds(region)
  local path, rate = source:to_filesource():path(), play_rate(source)
  return { path = path, start = first * rate / Session:nominal_sample_rate(), rate = rate }
end

--- The file of the first audio region with this name.
function sketches.file_named(name)
  for _, route in ipairs(Session:get_tracks():table()) do
    for _, region in ipairs(route:to_track():playlist():region_list():table()) do
      if region:name() == name and not region:to_audioregion():isnil() then
        return source_of(region):to_filesource():path()
      end
    end
  end
end

return sketches
