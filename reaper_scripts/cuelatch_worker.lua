-- Started by the actions. It carries out their orders from REAPER's timer, and ends when idle.

local home = "@CUELATCH_HOME@"
local cuelatch = dofile(home .. "/cuelatch.lua")
local orders = dofile(home .. "/lib/orders.lua")
local originals = dofile(home .. "/lib/originals.lua")
local performance = dofile(home .. "/lib/performance.lua")
local selection = dofile(home .. "/lib/selection.lua")
local settings = dofile(home .. "/lib/settings.lua")
local read_cue = dofile(home .. "/lib/cue.lua")
local land = dofile(home .. "/lib/landing.lua")

local MAX_JOBS = 64 -- with the bridge at once; the rest of a batch waits here
local READING_TIME = 6 -- seconds for which notices stay up

local function launch(command_line)
  if reaper.GetOS():match("^Win") then return reaper.ExecProcess(command_line, -2) ~= nil end
  return os.execute(command_line .. " >/dev/null 2>&1 &") ~= nil
end

local host = { launch = launch, clock = reaper.time_precise }
local bridge = cuelatch.connect(dofile(home .. "/cuelatch_settings.lua"), host)
local waiting, running = {}, {} -- spans; a running one has a `job`
local faults, notices, notices_until = {}, {}, 0
local performed -- while Perform is on, gives the spans just recorded
local shown, x, y = "", reaper.GetMousePosition()

local function add_once(sentences, sentence)
  if not sentences[sentence] then
    sentences[sentence], sentences[#sentences + 1] = true, sentence
  end
end

local function attempt(step, ...)
  local ok, fault = pcall(step, ...)
  if not ok then add_once(faults, fault) end
end

local function notify(sentence)
  add_once(notices, sentence)
  notices_until = reaper.time_precise() + READING_TIME
end

-- A tooltip, because a window would take the keyboard from REAPER.
local function show(text)
  if text ~= shown then reaper.TrackCtl_SetToolTip(text, x + 16, y + 16, true) end
  shown = text
end

local function enqueue(spans)
  for _, span in ipairs(spans) do
    span.settings = span.unprompted and settings.read(span.track) or settings.with_prompt(span.track)
    if not span.settings then return end
  end
  if not spans[1].original then selection.remember(spans) end
  table.move(spans, 1, #spans, #waiting + 1, waiting)
end

local obey = {}

function obey.render() enqueue(selection.spans()) end

function obey.again() enqueue(selection.earlier_spans()) end

for _, action in ipairs({ "same", "vary", "redo", "extend", "restyle" }) do
  obey[action] = function()
    enqueue(originals.spans(action, selection.audio_items(action == "extend"), selection.range()))
  end
end

function obey.loop()
  local spans = originals.spans("loop", selection.selected_audio())
  if not spans[1] then spans = selection.spans() end
  for _, span in ipairs(spans) do span.loop = true end
  enqueue(spans)
end

function obey.settings() settings.edit(selection.tracks()) end

function obey.perform()
  local chosen = not performed and selection.tracks()
  performed = nil
  if not chosen then return notify("Perform is off.") end
  for _, track in ipairs(chosen) do
    if not settings.with_prompt(track) then return end
  end
  performed = performance.begin(chosen)
  notify("Perform is on: what you record on the selected tracks is rendered when the recording stops.")
end

function obey.cancel()
  for _, span in ipairs(running) do span.job:cancel() end
  waiting, running = {}, {}
end

local function send(span)
  local cue = (span.original and originals.cue or read_cue)(span, notify)
  span.rate, span.job = cue.options.rate, bridge:render(cue)
  running[#running + 1] = span
end

local function finish(span)
  for _, notice in ipairs(span.job.notices) do notify(notice) end
  if span.job.error then error(span.job.error, 0) end
  land(span, span.job.takes)
end

local function listen()
  local spans = performed()
  if not spans then performed = nil end
  if spans and spans[1] then
    x, y = reaper.GetMousePosition()
    enqueue(spans)
  end
end

-- At most one cue is read and one landed in a tick, so that a batch never holds REAPER up. Nothing lands
-- during a recording.
local function work()
  for name in orders.collect() do
    x, y = reaper.GetMousePosition()
    attempt(obey[name])
  end
  if performed then attempt(listen) end
  orders.show_performing(performed ~= nil)
  if waiting[1] and #running < MAX_JOBS then attempt(send, table.remove(waiting, 1)) end
  for _, span in ipairs(running) do span.ended = span.job:poll() end
  local ready = running[1] and running[1].ended and not performance.recording(running[1].project)
  if ready then attempt(finish, table.remove(running, 1)) end
end

local function tick()
  work()
  local left = #waiting + #running
  if left == 0 and faults[1] and not performance.recording((reaper.EnumProjects(-1))) then
    show("")
    reaper.ShowMessageBox(table.concat(faults, "\n\n"), "cuelatch", 0)
    faults = {}
    return reaper.defer(tick) -- for orders given while the message was up
  end
  if reaper.time_precise() > notices_until then notices = {} end
  local lines = { table.unpack(notices) }
  if running[1] then
    local more = left > 1 and string.format(" (%d more to come)", left - 1) or ""
    table.insert(lines, 1, "cuelatch: " .. running[1].job:describe() .. more)
  end
  show(table.concat(lines, "\n"))
  if left > 0 or notices[1] or faults[1] or performed then reaper.defer(tick) end
end

reaper.atexit(function()
  orders.set_working(false)
  orders.show_performing(false)
  obey.cancel()
  show("")
end)
orders.set_working(true)
reaper.defer(tick)
