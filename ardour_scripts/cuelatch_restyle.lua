ardour {
  type = "EditorAction",
  name = "cuelatch: restyle",
  author = "cuelatch",
  license = "MIT",
  description = "Lays a take over each selected audio region, with its timing and the prompt's sound.",
}

function factory()
  return function() loadfile("@CUELATCH_HOME@" .. "/use.lua")()("actions")("restyle") end
end
