-- A track's prompt and options, kept on the track and so saved with the project.

local tracks = dofile("@CUELATCH_HOME@" .. "/lib/tracks.lua")

local settings = {}

local KEY = "P_EXT:cuelatch_"
local SWITCHES = { y = true, yes = true, n = false, no = false }

local function text(typed) return typed end
local function switch(typed) return SWITCHES[typed:lower():match("^%s*(.-)%s*$")] end

local function number(low, high, whole)
  return function(typed)
    local value = tonumber((typed:gsub(",", ".")))
    return value and value >= low and value <= high and (not whole or value % 1 == 0) and value or nil
  end
end

local function field(name, caption, default, read, expects)
  return { name = name, caption = caption, default = default, read = read, expects = expects }
end

local PROMPT = field("prompt", "Prompt", "", text)
local FIELDS = {
  field("follow", "Lanes to follow", "auto", text),
  field("markers", "Markers as hits (y/n)", "n", switch, "y or n"),
  field("grid", "Follow the grid (y/n)", "n", switch, "y or n"),
  field("regions", "A take per region (y/n)", "n", switch, "y or n"),
  field("takes", "Takes", "1", number(1, 64, true), "a whole number from 1 to 64"),
  field("channels", "Channels", "", number(1, 2, true), "1, 2 or left blank"),
  field("tail", "Tail in seconds", "2", number(0, 60), "from 0 to 60"),
  field("literal", "Sketch taken literally (0 to 1)", "", number(0, 1), "from 0 to 1 or left blank"),
  field("transpose", "Transpose the sketch (semitones)", "", number(-48, 48), "from -48 to 48 or left blank"),
  field("vary", "Vary by (0 to 1)", "0.5", number(0, 1), "from 0 to 1"),
  field("restyle", "Restyle by (0 to 1)", "0.7", number(0, 1), "from 0 to 1"),
  field("timbre", "Timbre (item name or file)", "", text),
  PROMPT, -- last, so that no quote in it can run on into another field
}

local function stored(track, of)
  local typed = tracks.text(track, KEY .. of.name)
  return typed:match("%S") and typed or of.default
end

function settings.read(track)
  local values = {}
  for _, of in ipairs(FIELDS) do values[of.name] = of.read(stored(track, of)) end
  return values
end

--- What was typed into each field, or nil if the dialog was cancelled.
local function ask(title, fields, typed)
  local captions = {}
  for i, of in ipairs(fields) do captions[i] = of.caption end
  local layout = table.concat(captions, ",") .. ",extrawidth=300,separator=\n"
  local ok, answer = reaper.GetUserInputs(title, #fields, layout, table.concat(typed, "\n"))
  if not ok then return nil end
  local lines, fault = (answer .. "\n"):gmatch("(.-)\n"), nil
  typed = {}
  for i, of in ipairs(fields) do
    typed[i] = lines() or ""
    if typed[i]:match("%S") and of.read(typed[i]) == nil then
      fault = fault or string.format('%s must be %s, not "%s".', of.caption, of.expects, typed[i])
    end
  end
  if not fault then return typed end
  reaper.ShowMessageBox(fault, "cuelatch", 0)
  return ask(title, fields, typed)
end

local function edit(track, fields)
  local typed = {}
  for i, of in ipairs(fields) do typed[i] = stored(track, of) end
  typed = ask("cuelatch: " .. select(2, reaper.GetTrackName(track)), fields, typed)
  if not typed then return false end
  reaper.Undo_BeginBlock2(0) -- or undoing the next take would undo these too
  for i, of in ipairs(fields) do reaper.GetSetMediaTrackInfo_String(track, KEY .. of.name, typed[i], true) end
  reaper.Undo_EndBlock2(0, "cuelatch: settings", -1)
  return true
end

function settings.edit(chosen)
  for _, track in ipairs(chosen) do
    if not edit(track, FIELDS) then return end
  end
end

--- A track's settings, asking for its prompt if it has none. Nil if that was cancelled.
function settings.with_prompt(track)
  if stored(track, PROMPT) ~= "" or edit(track, { PROMPT }) then return settings.read(track) end
end

return settings
