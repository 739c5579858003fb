ardour {
  type = "EditorAction",
  name = "cuelatch: extend",
  author = "cuelatch",
  license = "MIT",
  description = "Carries audio on to the selected range's end, or selected regions to twice their length.",
}

function factory()
  return function() loadfile("@CUELATCH_HOME@" .. "/use.lua")()("actions")("extend") end
end
