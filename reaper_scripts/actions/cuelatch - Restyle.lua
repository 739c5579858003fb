-- Adds a take to each selected audio item, with its timing and the sound of the track's prompt.
dofile("@CUELATCH_HOME@" .. "/lib/orders.lua").post("restyle")
