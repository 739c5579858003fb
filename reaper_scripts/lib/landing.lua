-- Puts finished takes into the project that asked for them, as one undo step.

local home = "@CUELATCH_HOME@"
local cuelatch = dofile(home .. "/cuelatch.lua")
local stacks = dofile(home .. "/lib/stacks.lua")
local tracks = dofile(home .. "/lib/tracks.lua")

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

--- The item for a span, and how much is trimmed off its start.
local function stack_for(track, span)
  for item in tracks.items(track) do
    local start, seconds, trimmed = stacks.span(item)
    if start and math.max(math.abs(start - span.start), math.abs(seconds - span.seconds)) < 1 / span.rate then
      return item, trimmed
    end
  end
  return stacks.create(track, span.start, span.seconds, span.rate), 0
end

return function(span, takes)
  local source = tracks.by_guid(span.project, span.guid)
  if not source then
    error("The track was deleted or its project closed, so the take was left at " .. takes[1].path, 0)
  end
  local files = {}
  for i, take in ipairs(takes) do files[i] = import(span.project, take.path) end

  reaper.Undo_BeginBlock2(span.project)
  local item, trimmed = stack_for(tracks.for_takes(span.project, source), span)
  stacks.set_sketch(item, span.sketch)
  for _, file in ipairs(files) do
    local take = reaper.AddTakeToMediaItem(item)
    reaper.SetMediaItemTake_Source(take, file.audio)
    reaper.SetMediaItemTakeInfo_Value(take, "D_STARTOFFS", trimmed)
    reaper.GetSetMediaItemTakeInfo_String(take, "P_NAME", file.name, true)
    reaper.SetActiveTake(take)
  end
  reaper.Undo_EndBlock2(span.project, "cuelatch: " .. span.settings.prompt, -1)
  reaper.UpdateArrange()
end
