-- The hook's work, ten times a second: render new recordings, follow each ticket's job, and land its takes.

local use = ...
local bridge, land, messages = use("bridge"), use("landing"), use("messages")
local perform, progress, tickets = use("performance"), use("progress"), use("tickets")

local pending = {}

local function finish(index)
  local ticket = pending[index]
  tickets.remove(pending, index)
  progress.hide(ticket)
  if ticket.cancelled then return end
  for _, notice in ipairs(ticket.notices) do messages.notice(notice) end
  if ticket.job.error then error(ticket.job.error, 0) end
  for _, notice in ipairs(ticket.job.notices) do messages.notice(notice) end
  land(ticket, ticket.job.takes)
end

local function follow(ticket)
  ticket.job = ticket.job or bridge:resume(ticket.packet)
  if ticket.job:poll() then return true end
  if not progress.show(ticket, ticket.job:describe()) then
    ticket.cancelled = true
    ticket.job:cancel()
  end
  return ticket.cancelled
end

-- One landing a tick, so that a batch never holds Ardour up, and none during a recording or an edit.
local function work()
  tickets.collect(pending)
  local ended
  for index, ticket in ipairs(pending) do ended = follow(ticket) and (ended or index) or ended end
  local busy = Session:actively_recording() or Session:collected_undo_commands()
  if ended and not busy then finish(ended) end
end

progress.clear()

return function()
  messages.attempt(perform)
  messages.attempt(work)
  if not (pending[1] or Session:actively_recording()) then messages.show() end
end
