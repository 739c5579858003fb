ardour {
  type = "EditorAction",
  name = "cuelatch: loop",
  author = "cuelatch",
  license = "MIT",
  description = "Makes a seamless loop of the selected range, or of each selected region.",
}

function factory()
  return function() loadfile("@CUELATCH_HOME@" .. "/use.lua")()("actions")("loop") end
end
