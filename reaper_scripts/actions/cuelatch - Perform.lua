-- Switches on or off: whatever is recorded on the selected tracks is rendered when the recording stops.
dofile("@CUELATCH_HOME@" .. "/lib/orders.lua").post("perform")
