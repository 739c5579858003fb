-- Makes a seamless loop of each selected audio item, or else of the selection.
dofile("@CUELATCH_HOME@" .. "/lib/orders.lua").post("loop")
