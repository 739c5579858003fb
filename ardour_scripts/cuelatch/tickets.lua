-- Actions and the hook share no memory, so an action leaves a ticket for each cue in a file of the session's
-- own. A ticket stays until its take has landed, and so outlasts closing the session.

local use = ...
local bridge, cuelatch = use("bridge"), use("cuelatch")

local tickets = {}

local LAYOUT = "<s4s4s4" -- the fields as an OSC message of names and values, the notices, the cue's packet
local FIELDS = {
  "track", "start", "stop", "sketch", "loop", "note",
  "original", "zero", "offset", "gain", "scratch", -- for a take that is laid over a region
}
local collected = 0 -- bytes of the file

--- Tells sessions and their snapshots apart, in letters that suit any file name.
local function session_key()
  local hash = 0
  for byte in (Session:path() .. Session:snap_name()):gmatch(".") do hash = hash * 131 + byte:byte() end
  return string.format("%016x", hash)
end

local function path(ending)
  return bridge.mailbox .. "/ardour-" .. session_key() .. (ending or ".tickets")
end

local function write(mode, list, ending)
  local file, fault = io.open(path(ending), mode)
  if not file then error("Cannot write to the mailbox (" .. fault .. "); install the scripts again.", 0) end
  for _, of in ipairs(list) do
    local fields, notices = {}, table.concat(of.notices or {}, "\n")
    for _, name in ipairs(FIELDS) do
      if of[name] then table.move({ name, of[name] }, 1, 2, #fields + 1, fields) end
    end
    file:write(LAYOUT:pack(cuelatch.encode("/ticket", fields), notices, of.packet or ""))
  end
  local size = file:seek()
  file:close()
  return size
end

--- Sends a span's cue. Its ticket is the span, with the packet and the notices from reading it.
function tickets.send(span, cue, notices)
  local packet = cuelatch.pack(cue)
  write("ab", { setmetatable({ packet = packet, notices = notices }, { __index = span }) })
  bridge:send(packet)
end

--- Adds to `list` what a file holds past `skipped` bytes, and gives how many bytes that was.
local function read(list, skipped, ending)
  local file = io.open(path(ending), "rb")
  if not file then return 0 end
  file:seek("set", skipped)
  local data, at = file:read("a"), 1
  file:close()
  while at <= #data do
    local ticket, message, notices = { notices = {} }
    message, notices, ticket.packet, at = LAYOUT:unpack(data, at)
    local fields = cuelatch.decode(message)[1]
    for i = 1, #fields, 2 do ticket[fields[i]] = fields[i + 1] end
    for notice in notices:gmatch("[^\n]+") do table.insert(ticket.notices, notice) end
    list[#list + 1] = ticket
  end
  return #data
end

--- Adds to `list` the tickets left since the last call.
function tickets.collect(list) collected = collected + read(list, collected) end

--- Keeps the spans of a render, whether an action or the hook began it, for another take.
function tickets.remember(spans) write("wb", spans, ".last") end

function tickets.last_spans()
  local spans = {}
  return read(spans, 0, ".last") > 0 and spans or nil
end

--- Takes a ticket out of `list` and out of the file.
function tickets.remove(list, index)
  tickets.collect(list)
  local scratch = table.remove(list, index).scratch
  if scratch then os.remove(scratch) end
  collected = write("wb", list)
  if collected == 0 then os.remove(path()) end
end

return tickets
