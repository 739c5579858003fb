ardour {
  type = "EditorAction",
  name = "cuelatch: vary",
  author = "cuelatch",
  license = "MIT",
  description = "Lays a variation over each selected audio region.",
}

function factory()
  return function() loadfile("@CUELATCH_HOME@" .. "/use.lua")()("actions")("vary") end
end
