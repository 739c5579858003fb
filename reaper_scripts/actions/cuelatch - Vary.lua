-- Adds a variation to each selected audio item.
dofile("@CUELATCH_HOME@" .. "/lib/orders.lua").post("vary")
