-- Actions and the hook share no memory, so an action leaves a ticket for each cue in a file of the session's
-- own. A ticket stays until its take has landed, and so outlasts closing the session.

local use = ...

local tickets = {}

local LAYOUT = "<s4i8i8s4s4s4"
local collected = 0 -- bytes of the file

--- Tells sessions and their snapshots apart, in letters that suit any file name.
local function session_key()
  local hash = 0
  for byte in (Session:path() .. Session:snap_name()):gmatch(".") do hash = hash * 131 + byte:byte() end
  return string.format("%016x", hash)
end

local function path(ending)
  return use("bridge").mailbox .. "/ardour-" .. session_key() .. (ending or ".tickets")
end

local function write(mode, list, ending)
  local file, fault = io.open(path(ending), mode)
  if not file then error("Cannot write to the mailbox (" .. fault .. "); install the scripts again.", 0) end
  for _, of in ipairs(list) do
    local notices = table.concat(of.notices or {}, "\n")
    file:write(LAYOUT:pack(of.track, of.start, of.stop, of.sketch or "", notices, of.packet or ""))
  end
  local size = file:seek()
  file:close()
  return size
end

--- A ticket is a span, with the packet that was sent and the notices from reading it.
function tickets.leave(span, packet, notices)
  write("ab", { setmetatable({ packet = packet, notices = notices }, { __index = span }) })
end

--- Adds to `list` what a file holds past `skipped` bytes, and gives how many bytes that was.
local function read(list, skipped, ending)
  local file = io.open(path(ending), "rb")
  if not file then return 0 end
  file:seek("set", skipped)
  local data, at = file:read("a"), 1
  file:close()
  while at <= #data do
    local ticket, sketch, notices = { notices = {} }
    ticket.track, ticket.start, ticket.stop, sketch, notices, ticket.packet, at = LAYOUT:unpack(data, at)
    ticket.sketch = sketch:match(".+")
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
  table.remove(list, index)
  collected = write("wb", list)
  if collected == 0 then os.remove(path()) end
end

return tickets
