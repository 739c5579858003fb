-- Actions leave their orders for one worker script, and end at once. If an action waited for its own take,
-- pressing its key again would make REAPER offer to terminate it.

local orders = {}

local WORKER = "@CUELATCH_HOME@" .. "/cuelatch_worker.lua"
local PERFORM = "@CUELATCH_HOME@" .. "/actions/cuelatch - Perform.lua"

local function get(key) return reaper.GetExtState("cuelatch", key) end
local function set(key, value) reaper.SetExtState("cuelatch", key, value, false) end

function orders.post(name)
  reaper.defer(function() end) -- a script that defers gets no undo point of its own
  set("orders", get("orders") .. " " .. name)
  if get("working") ~= "" then return end
  local command = reaper.AddRemoveReaScript(true, 0, WORKER, true)
  if command ~= 0 then return reaper.Main_OnCommand(command, 0) end
  set("orders", "")
  reaper.ShowMessageBox("REAPER could not load " .. WORKER .. "; install the scripts again.", "cuelatch", 0)
end

--- Iterates over the orders posted since the last call.
function orders.collect()
  local names = get("orders")
  set("orders", "")
  return names:gmatch("%S+")
end

function orders.set_working(working)
  set("working", working and "1" or "")
end

local lit = false

--- Lights the Perform action in toolbars and menus.
function orders.show_performing(performing)
  if performing == lit then return end
  lit = performing
  local command = reaper.AddRemoveReaScript(true, 0, PERFORM, true)
  reaper.SetToggleCommandState(0, command, performing and 1 or 0)
  reaper.RefreshToolbar2(0, command)
end

return orders
