-- Importing splits a take into files of Ardour's, and leaves its record behind. So a list in the session's
-- folder has a line for each: the first file's name, the take's note and its path, with tabs between.

local use = ...
local rework = use("rework")

local library = {}

local function path() return ARDOUR.LuaAPI.build_filename(Session:path(), "cuelatch-takes.txt") end

-- It outlasts renaming, splitting and copying a region. Stretching or reversing one gives it another.
local function file_name(region)
  local source = region:source(0):to_filesource()
  return not source:isnil() and ARDOUR.LuaAPI.path_get_basename(source:path())
end

function library.add(region, note, take)
  local file = io.open(path(), "ab")
  if not file then return end -- the take still counts as audio
  file:write(file_name(region), "\t", note, "\t", take, "\n")
  file:close()
end

--- The note and the path of the take that a region plays, if it plays one.
function library.find(region)
  local name, file = file_name(region), io.open(path(), "rb")
  if not file then return nil end
  local note, take
  for key, text, where in file:read("a"):gmatch("([^\t\n]*)\t([^\t\n]*)\t([^\n]*)\n") do
    if key == name then note, take = text, where end
  end
  file:close()
  return note and rework.read_note(note), take
end

return library
