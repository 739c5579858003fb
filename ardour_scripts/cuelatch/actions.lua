-- What the keys do. An action sends its cues and ends; the hook waits for the takes.

local use = ...
local messages, selection, settings = use("messages"), use("selection"), use("settings")
local render, rework, tickets = use("render"), use("originals"), use("tickets")

local HOOK = "cuelatch: receive takes"

-- Ardour writes this file whenever a hook is added or removed.
local function hook_is_added()
  local path = ARDOUR.LuaAPI.build_filename(ARDOUR.user_config_directory(-1), "ui_scripts")
  return ARDOUR.LuaAPI.file_get_contents(path):find('name="' .. HOOK .. '"', 1, true)
end

local actions = {}

function actions.render() render(selection.spans()) end

function actions.again() render(tickets.last_spans() or selection.spans(), true) end

for _, action in ipairs({ "same", "vary", "redo", "extend", "restyle" }) do
  actions[action] = function()
    rework(action, selection.audio_regions(action == "extend"), selection.range())
  end
end

function actions.loop()
  local regions = selection.selected_audio()
  if regions[1] then return rework("loop", regions) end
  local spans = selection.spans()
  for _, span in ipairs(spans) do span.loop = true end
  render(spans)
end

function actions.settings()
  for _, track in ipairs(selection.tracks()) do
    if not settings.edit(track) then return end
  end
end

local function run(name)
  if name ~= "settings" and not hook_is_added() then
    error('Add the hook "' .. HOOK .. '" in Edit > Lua Scripts > Script Manager, under Action Hooks.', 0)
  end
  actions[name]()
end

return function(name)
  messages.attempt(run, name)
  messages.show()
end
