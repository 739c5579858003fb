-- OSC through the bridge's mailbox, for REAPER and Ardour. Lua 5.3 or 5.4; nothing here waits.
-- docs/scripts.md describes the interface.

local cuelatch = {}

local PREFIX = "/cuelatch/"
local BUNDLE = "#bundle\0" .. string.pack(">I8", 1)
local NUMBERS = { i = ">i4", h = ">i8", f = ">f", d = ">d" }
local LANES = { "volume", "brightness", "notes", "midi", "beats", "hits" }
local VALUES_PER_MESSAGE = 4000
local BESIDE = { ".json", ".sketch.wav", ".timbre.wav", ".source.wav" } -- a take's record and recordings

local QUIET = 1 -- seconds without a reply before asking again
-- Unanswered requests before giving up. They are counted, not timed: a dialog may stop the host's timer.
local PATIENCE = { sending = 3, reading = 60, starting = 60, loading = 60, queued = 10, rendering = 10 }
local MAX_RESTARTS = 2 -- the cue itself may be what brings the bridge down
local DOING = {
  sending = "Sending the cue",
  reading = "Reading the cue",
  starting = "Starting the bridge",
  loading = "Loading the model",
  queued = "Waiting for the engine",
  rendering = "Rendering",
}

-- OSC

local function padded(text)
  return text .. string.rep("\0", 4 - #text % 4)
end

--- A message from an address and a list of strings, numbers and booleans.
function cuelatch.encode(address, values)
  local tags, data = { "," }, {}
  for _, value in ipairs(values) do
    local tag
    if type(value) == "string" then
      tag, data[#data + 1] = "s", padded((value:gsub("\0", "")))
    elseif type(value) == "boolean" then
      tag = value and "T" or "F"
    else
      tag = math.type(value) == "integer" and "h" or "d"
      data[#data + 1] = string.pack(NUMBERS[tag], value)
    end
    tags[#tags + 1] = tag
  end
  return padded(address) .. padded(table.concat(tags)) .. table.concat(data)
end

function cuelatch.bundle(messages)
  local parts = { BUNDLE }
  for i, message in ipairs(messages) do
    parts[i + 1] = string.pack(">s4", message)
  end
  return table.concat(parts)
end

local function read_text(packet, at)
  local text = string.unpack("z", packet, at)
  return text, at + #padded(text)
end

local function read_packet(packet, messages)
  if packet:sub(1, 8) == BUNDLE:sub(1, 8) then
    local at, element = #BUNDLE + 1
    while at <= #packet do
      element, at = string.unpack(">s4", packet, at)
      read_packet(element, messages)
    end
    return messages
  end
  local address, at = read_text(packet, 1)
  local message, tags = { address = address }
  tags, at = read_text(packet, at)
  for tag in tags:match("^,(.*)"):gmatch(".") do
    if tag == "s" then
      message[#message + 1], at = read_text(packet, at)
    elseif tag == "T" or tag == "F" then
      message[#message + 1] = tag == "T"
    else
      message[#message + 1], at = string.unpack(NUMBERS[tag], packet, at)
    end
  end
  assert(at == #packet + 1)
  messages[#messages + 1] = message
  return messages
end

--- A packet's messages, each a list of values with an `address`; nil if any of it is broken.
function cuelatch.decode(packet)
  local ok, messages = pcall(read_packet, packet, {})
  return ok and messages or nil
end

-- Lanes

local SILENCE_DB, LOUDEST_DB = -100, 24
local TOLERANCE = 0.02 -- dB between a traced lane and the host's curve
local FINEST = 0.0005 -- seconds; a faster move is a jump
local MARGIN = 4 -- seconds; far more than one stroke or any rounding
local DYNAMICS = { [7] = true, [11] = true }

--- A volume lane whose straight lines keep to `gain_at(time)`, a linear gain. `corners` holds the times of
--- the host's points, in any order.
function cuelatch.trace(gain_at, corners, seconds)
  local function level(time)
    return math.min(math.max(20 * math.log(math.max(gain_at(time), 0), 10), SILENCE_DB), LOUDEST_DB)
  end
  local lane = { { 0, level(0) } }
  local function reach(time, value)
    local since, from = table.unpack(lane[#lane])
    for share = 0.25, time - since > FINEST and 0.75 or 0, 0.25 do
      if math.abs(level(since + share * (time - since)) - from - share * (value - from)) > TOLERANCE then
        reach((since + time) / 2, level((since + time) / 2))
        return reach(time, value)
      end
    end
    local flat = value == from and #lane > 1 and lane[#lane - 1][2] == value
    lane[flat and #lane or #lane + 1] = { time, value }
  end
  local times = { seconds }
  for _, time in ipairs(corners) do times[#times + 1] = time > 0 and time < seconds and time or nil end
  table.sort(times)
  for _, time in ipairs(times) do
    if time > lane[#lane][1] then reach(time, level(time)) end
  end
  return lane
end

--- Quarter notes in a meter's beat. 6/8, 9/8 and 12/8 beat in dotted quarters.
function cuelatch.beat_length(numerator, denominator)
  local compound = denominator >= 8 and numerator > 3 and numerator % 3 == 0
  return (compound and 12 or 4) / denominator
end

--- Those of a track's notes that bear on its lanes from `start` to `stop`, in their order. A note has
--- `start`, `stop`, `channel` and `velocity`, and `controls` are the track's other `midi` rows. Times that
--- are not seconds need a `margin`: a few seconds' worth of their unit.
function cuelatch.needed_notes(notes, controls, start, stop, margin)
  -- Dynamics count from the track's loudest moment. Under CC7 or CC11 that may be in any note.
  for _, row in ipairs(controls) do
    if row[2] & 0xF0 == 0xB0 and DYNAMICS[row[3]] then return notes end
  end
  margin = margin or MARGIN
  local hardest, last_stroke = notes[1], {} -- under the pedal, a channel's last stroke rings however long
  for _, note in ipairs(notes) do
    if note.velocity > hardest.velocity then hardest = note end
    if note.start < start - margin then
      last_stroke[note.channel] = math.max(last_stroke[note.channel] or note.start, note.start)
    end
  end
  local needed = {}
  for _, note in ipairs(notes) do
    local near = note.start <= stop + margin and note.stop >= (last_stroke[note.channel] or start) - margin
    if near or note == hardest then needed[#needed + 1] = note end
  end
  return needed
end

-- Cues

local names_given = 0

-- Lua 5.3 has no entropy, and every run of a script starts afresh.
function cuelatch.unique_name()
  names_given = names_given + 1
  local address = tostring({}):match("%x+$")
  return string.format("%x-%x-%s-%d", os.time(), math.floor(os.clock() * 1e6), address, names_given)
end

local function order(name, values)
  return cuelatch.encode(PREFIX .. "cue/" .. name, values)
end

--- A whole cue as one bundle, under a new id.
function cuelatch.pack(cue)
  local id = cuelatch.unique_name()
  local messages = { order("new", { id, cue.prompt, cue.seconds }) }
  for _, lane in ipairs(LANES) do
    local values = { id }
    for i, row in ipairs(cue[lane] or {}) do
      row = type(row) == "table" and row or { row }
      table.move(row, 1, #row, #values + 1, values)
      if #values > VALUES_PER_MESSAGE or i == #cue[lane] then
        messages[#messages + 1], values = order(lane, values), { id }
      end
    end
  end
  for name, setting in pairs(cue.options or {}) do
    messages[#messages + 1] = order("set", { id, name, setting })
  end
  messages[#messages + 1] = order("render", { id })
  return cuelatch.bundle(messages)
end

-- Files

local function exists(path)
  local file = io.open(path, "rb")
  return file ~= nil and file:close()
end

local function read_file(path)
  local file = io.open(path, "rb")
  if not file then return nil end
  local data = file:read("a")
  file:close()
  return data
end

-- `path` must be new, since os.rename does not overwrite on Windows.
local function write_file(path, data)
  local part = path .. ".part"
  local file, fault = io.open(part, "wb")
  if not file then return nil, fault end
  local written, write_fault = file:write(data)
  local ok, close_fault = file:close()
  fault = write_fault or close_fault
  if written and ok then
    ok, fault = os.rename(part, path)
    if ok then return true end
  end
  os.remove(part)
  return nil, fault
end

local function stem_of(path) return (path:gsub("%.[^./\\]*$", "")) end

local function is_taken(stem)
  for _, ending in ipairs(BESIDE) do
    if exists(stem .. ending) then return true end
  end
  return exists(stem .. ".wav")
end

--- Whether a take still lies at this path, with its record.
function cuelatch.has_record(path)
  local record = exists(path) and read_file(stem_of(path) .. ".json") or ""
  return record:find('"cue":', 1, true) ~= nil -- sound libraries have .json files too
end

--- Copy a take and what is beside it into a folder that exists. Gives the new path, or nil and a sentence.
function cuelatch.copy_take(path, folder)
  local audio = read_file(path)
  if not audio then return nil, "Cannot read the take " .. path .. "." end
  local source = stem_of(path)
  local separator = package and package.config:sub(1, 1) or "/" -- Ardour's hooks have no `package`
  local first = folder:gsub("[/\\]$", "") .. separator .. source:match("[^/\\]*$")
  local stem, number = first, 1
  while is_taken(stem) do
    number = number + 1
    stem = first .. "-" .. number
  end
  local ok, fault = write_file(stem .. ".wav", audio)
  for _, ending in ipairs(BESIDE) do
    local data = ok and read_file(source .. ending)
    if data then ok, fault = write_file(stem .. ending, data) end
  end
  if not ok then return nil, "Cannot copy the take into " .. folder .. " (" .. fault .. ")." end
  return stem .. ".wav"
end

-- Jobs

local Job = {}
Job.__index = Job

local function mail(job, ending)
  return string.format("%s/%s.%d.%s", job.bridge.mailbox, job.id, job.requests, ending)
end

-- The bridge answers a client's latest request, so each one replaces the one before.
local function post(job, packet)
  os.remove(mail(job, "request"))
  job.requests, job.replies = job.requests + 1, 0
  job.probing = packet ~= job.packet
  job.quiet_since = job.bridge.clock()
  job.write_fault = select(2, write_file(mail(job, "request"), packet))
end

local function fail(job, sentence)
  os.remove(mail(job, "request"))
  job.state, job.error, job.takes = "failed", sentence, {}
end

local function start_over(job)
  job.state, job.progress, job.takes, job.notices = "sending", 0, {}, {}
end

local hear = {}

function hear.progress(job, fraction)
  job.state, job.progress = fraction > 0 and "rendering" or "queued", fraction
end

function hear.loading(job)
  job.state = "loading"
end

function hear.notice(job, text)
  for _, known in ipairs(job.notices) do
    if known == text then return end
  end
  job.notices[#job.notices + 1] = text
end

function hear.take(job, path, seconds, seed, index, count)
  job.takes[index] = { path = path, seconds = seconds, seed = seed }
  job.state, job.progress = "rendering", 1
  for i = 1, count do
    if not job.takes[i] then return end
  end
  job.state = "done"
end

-- A restarted bridge answers `status` with an error. Given the cue again it renders it, whereas one
-- that knows the cue only repeats the error.
function hear.error(job, sentence)
  if job.probing and job.replies == 1 and job.restarts < MAX_RESTARTS then
    job.restarts = job.restarts + 1
    start_over(job)
    post(job, job.packet)
  else
    fail(job, sentence)
  end
end

local function read_reply(job)
  local path = mail(job, job.replies + 1 .. ".reply")
  local packet = read_file(path)
  if not packet then return false end
  os.remove(path)
  local messages = cuelatch.decode(packet)
  if not messages then return false end -- as good as lost
  job.replies, job.unanswered, job.heard = job.replies + 1, 0, true
  job.quiet_since, job.bridge.launched = job.bridge.clock(), nil
  for _, message in ipairs(messages) do
    local listener = hear[message.address:sub(#PREFIX + 1)]
    if listener and (message[1] == job.id or message[1] == "") then
      listener(job, table.unpack(message, 2))
    end
  end
  return true
end

-- Once for a whole batch of jobs.
local function launch(bridge)
  if not bridge.launch then return false end
  if not bridge.launched or bridge.clock() - bridge.launched > PATIENCE.starting * QUIET then
    local ok, started = pcall(bridge.launch, bridge.settings.command_line, bridge.settings.command)
    if not ok or started == false then return false end
    bridge.launched = bridge.clock()
  end
  return true
end

local function give_up(job)
  local cause = "The bridge is not running"
  if job.write_fault and (job.heard or job.state == "starting") then
    cause = "The cue could not be written to the mailbox (" .. job.write_fault .. ")"
  elseif job.heard or job.state == "reading" then
    cause = "The bridge stopped answering"
  elseif job.state == "starting" then
    cause = "The bridge did not start"
  end
  fail(job, cause .. ". Run this in a terminal, then render again: " .. job.bridge.settings.command_line)
end

local function ask_again(job)
  job.unanswered = job.unanswered + 1
  -- A request that was collected has a bridge behind it, which may be reading a long recording.
  local uncollected = job.write_fault or exists(mail(job, "request"))
  if job.state == "sending" and not uncollected then
    job.state = "reading"
  elseif job.state == "sending" and not job.heard and launch(job.bridge) then
    job.state = "starting"
  end
  if job.unanswered > PATIENCE[job.state] then
    give_up(job)
  elseif job.state == "sending" or job.state == "reading" or job.state == "starting" then
    post(job, job.packet)
  else
    post(job, order("status", { job.id }))
  end
end

--- Call from the host's timer. True once the job has ended, in `takes` or in `error`.
function Job:poll()
  repeat until not (DOING[self.state] and read_reply(self))
  if DOING[self.state] and self.bridge.clock() - self.quiet_since > QUIET then ask_again(self) end
  return not DOING[self.state]
end

--- A few words for a status line.
function Job:describe()
  if self.state == "rendering" then
    return string.format("%s %d%%", DOING.rendering, math.floor(self.progress * 100))
  end
  return DOING[self.state] or self.error or "Done"
end

--- Ends the job at once, and tells the bridge to stop.
function Job:cancel()
  if not DOING[self.state] then return end
  fail(self, "The render was cancelled.")
  post(self, order("cancel", { self.id }))
end

local Bridge = {}
Bridge.__index = Bridge

local function new_job(bridge, packet)
  local first = cuelatch.decode((string.unpack(">s4", packet, #BUNDLE + 1)))[1]
  local job = { bridge = bridge, id = first[1], packet = packet, requests = 0, unanswered = 0, restarts = 0 }
  start_over(job)
  return setmetatable(job, Job)
end

--- Start a job from what `pack` gave.
function Bridge:send(packet)
  local job = new_job(self, packet)
  post(job, packet)
  return job
end

--- Take over the job that `send` started in another Lua state, however long ago.
function Bridge:resume(packet)
  local job = new_job(self, packet)
  job.requests, job.replies, job.quiet_since = 1, 0, self.clock()
  return job
end

function Bridge:render(cue)
  return self:send(cuelatch.pack(cue))
end

--- `settings` is the table in cuelatch_settings.lua. `host` may hold `launch` and `clock`.
function cuelatch.connect(settings, host)
  host = host or {}
  local bridge = { settings = settings, mailbox = settings.mailbox, launch = host.launch }
  bridge.clock = host.clock or os.time
  return setmetatable(bridge, Bridge)
end

return cuelatch
