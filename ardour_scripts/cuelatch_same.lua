ardour {
  type = "EditorAction",
  name = "cuelatch: same take again",
  author = "cuelatch",
  license = "MIT",
  description = "Renders the selected takes' performances again, with the present prompt and lanes.",
}

function factory()
  return function() loadfile("@CUELATCH_HOME@" .. "/use.lua")()("actions")("same") end
end
