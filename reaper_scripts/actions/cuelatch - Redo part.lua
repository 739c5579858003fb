-- Adds a take to the selected audio item in which only the time selection is new.
dofile("@CUELATCH_HOME@" .. "/lib/orders.lua").post("redo")
