-- Carries the selected audio items on, to the time selection's end or to twice their length.
dofile("@CUELATCH_HOME@" .. "/lib/orders.lua").post("extend")
