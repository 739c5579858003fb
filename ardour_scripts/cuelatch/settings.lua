-- A track's prompt and options, and the dialog that sets them.

local use = ...
local tracks = use("tracks")

local settings = {}

local FIELDS = {
  { key = "prompt", title = "Prompt", type = "entry", default = "" },
  { key = "follow", title = "Lanes to follow", type = "entry", default = "auto" },
  { key = "markers", title = "Markers as hits", type = "checkbox", default = false },
  { key = "grid", title = "Follow the grid", type = "checkbox", default = false },
  { key = "seed", title = "Seed (empty for random)", type = "entry", default = "" },
  { key = "takes", title = "Takes", type = "number", default = 1, min = 1, max = 64 },
  { key = "tail", title = "Tail in seconds", type = "number", default = 2, min = 0, max = 60 },
  { key = "literal", title = "Sketch taken literally (0 to 1)", type = "entry", default = "" },
  { key = "transpose", title = "Transpose the sketch (semitones)", type = "entry", default = "" },
  { key = "vary", title = "Vary by (0 to 1)", type = "entry", default = "0.5" },
  { key = "restyle", title = "Restyle by (0 to 1)", type = "entry", default = "0.7" },
  { key = "timbre", title = "Timbre (region name or file)", type = "entry", default = "" },
  { key = "perform", title = "Perform: render each new recording", type = "checkbox", default = false },
}

--- A number that was spoilt in the comment stays text, for the bridge to refuse.
function settings.read(track)
  local values = {}
  for _, field in ipairs(FIELDS) do
    local text = tracks.get(track, field.key)
    if field.type == "checkbox" then
      values[field.key] = text == "true"
    else
      values[field.key] = field.type == "number" and tonumber(text) or text or field.default
    end
  end
  return values
end

--- False if the dialog was cancelled.
function settings.edit(track)
  local values, widgets = settings.read(track), {}
  for i, field in ipairs(FIELDS) do
    widgets[i] = setmetatable({ default = values[field.key] }, { __index = field })
  end
  values = LuaDialog.Dialog("cuelatch: " .. track:name(), widgets):run()
  if not values then return false end
  for _, field in ipairs(FIELDS) do
    local value = values[field.key]
    local text = field.type == "number" and string.format("%g", value) or tostring(value)
    tracks.set(track, field.key, value ~= field.default and text:match("%S") and text or nil)
  end
  return true
end

--- Opens the settings of a track that has no prompt. False if that was cancelled.
function settings.prompted(track) return settings.read(track).prompt ~= "" or settings.edit(track) end

return settings
