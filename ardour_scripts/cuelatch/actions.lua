-- What the keys do. An action sends its cues and ends; the hook waits for the takes.

local use = ...
local messages, selection, settings = use("messages"), use("selection"), use("settings")
local send, tickets = use("render"), use("tickets")

local HOOK = "cuelatch: receive takes"

-- Ardour writes this file whenever a hook is added or removed.
local function hook_is_added()
  local path = ARDOUR.LuaAPI.build_filename(ARDOUR.user_config_directory(-1), "ui_scripts")
  return ARDOUR.LuaAPI.file_get_contents(path):find('name="' .. HOOK .. '"', 1, true)
end

local function render(spans, new_seed)
  if not hook_is_added() then
    error('Add the hook "' .. HOOK .. '" in Edit > Lua Scripts > Script Manager, under Action Hooks.', 0)
  end
  send(spans, new_seed)
end

local actions = {}

function actions.render() render(selection.spans()) end

function actions.again() render(tickets.last_spans() or selection.spans(), true) end

function actions.settings()
  for _, track in ipairs(selection.tracks()) do
    if not settings.edit(track) then return end
  end
end

return function(name)
  messages.attempt(actions[name])
  messages.show()
end
