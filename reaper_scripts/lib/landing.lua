-- Puts finished takes into the project that asked for them, as one undo step.

local home = "@CUELATCH_HOME@"
local cuelatch = dofile(home .. "/cuelatch.lua")
local originals = dofile(home .. "/lib/originals.lua")
local stacks = dofile(home .. "/lib/stacks.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

local PLAYING = {
  "D_STARTOFFS", "D_PLAYRATE", "B_PPITCH", "D_PITCH", "I_PITCHMODE", -- time and pitch
  "D_VOL", "D_PAN", "D_PANLAW", "I_CHANMODE",
}

local function import(project, path)
  local folder = reaper.GetProjectPathEx(project, "")
  reaper.RecursiveCreateDirectory(folder, 0)
  local copy, fault = cuelatch.copy_take(path, folder)
  if not copy then error(fault .. " The take was rendered to " .. path, 0) end
  local audio = reaper.PCM_Source_CreateFromFile(copy)
  if not audio then error("REAPER cannot open the take " .. copy, 0) end
  if reaper.PCM_Source_BuildPeaks(audio, 0) ~= 0 then
    repeat until reaper.PCM_Source_BuildPeaks(audio, 1) == 0
    reaper.PCM_Source_BuildPeaks(audio, 2)
  end
  return { audio = audio, name = copy:match("([^/\\]*)%.wav$") }
end

--- The item for a span, and the values of its new takes.
local function stack_for(span, source)
  local track = tracks.takes_of(span.project, source) or tracks.add_for_takes(span.project, source)
  local item, trimmed = stacks.find(track, span.start, span.seconds, span.rate)
  return item or stacks.create(track, span.start, span.seconds, span.rate), { D_STARTOFFS = trimmed or 0 }
end

--- The item of the take that was worked on, as it is now, and the values that make new takes play alike.
local function stack_on(span, original)
  local item, values = reaper.GetMediaItemTake_Item(original), {}
  for _, key in ipairs(PLAYING) do values[key] = reaper.GetMediaItemTakeInfo_Value(original, key) end
  values.D_STARTOFFS = values.D_STARTOFFS - span.skip
  if span.action == "extend" then
    reaper.SetMediaItemInfo_Value(item, "D_LENGTH", (span.seconds - values.D_STARTOFFS) / values.D_PLAYRATE)
  end
  return item, values
end

return function(span, takes)
  local target = span.original and originals.take(span)
    or not span.original and tracks.by_guid(span.project, span.guid)
  if not target then
    local fault = "The %s was deleted or its project closed, so the take was left at %s"
    error(fault:format(span.original and "item" or "track", takes[1].path), 0)
  end
  local files = {}
  for i, take in ipairs(takes) do files[i] = import(span.project, take.path) end

  reaper.Undo_BeginBlock2(span.project)
  local item, values = (span.original and stack_on or stack_for)(span, target)
  stacks.set_looping(item, span.loop)
  for _, file in ipairs(files) do stacks.add(item, file, values, span) end
  reaper.Undo_EndBlock2(span.project, "cuelatch: " .. (span.action or span.settings.prompt), -1)
  reaper.UpdateArrange()
end
