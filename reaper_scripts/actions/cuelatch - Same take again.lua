-- Renders the selected takes' performances again, with the present prompt and lanes.
dofile("@CUELATCH_HOME@" .. "/lib/orders.lua").post("same")
