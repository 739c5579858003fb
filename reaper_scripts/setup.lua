-- Run once, to put cuelatch's actions in the action list.

local ACTIONS = {
  "Render selection", "Another take", "Same take again", "Vary", "Redo part", "Extend", "Restyle", "Loop",
  "Perform", "Settings", "Cancel",
}

for _, name in ipairs(ACTIONS) do
  local path = "@CUELATCH_HOME@" .. "/actions/cuelatch - " .. name .. ".lua"
  if reaper.AddRemoveReaScript(true, 0, path, true) == 0 then
    return reaper.ShowMessageBox("REAPER could not load " .. path .. ".", "cuelatch", 0)
  end
end
reaper.ShowMessageBox('Search the action list for "cuelatch" to give its actions shortcuts.', "cuelatch", 0)
