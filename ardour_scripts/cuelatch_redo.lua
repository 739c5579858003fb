ardour {
  type = "EditorAction",
  name = "cuelatch: redo part",
  author = "cuelatch",
  license = "MIT",
  description = "Lays a take over the audio in the selected range, in which only that range is new.",
}

function factory()
  return function() loadfile("@CUELATCH_HOME@" .. "/use.lua")()("actions")("redo") end
end
