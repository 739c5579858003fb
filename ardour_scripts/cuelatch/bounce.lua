-- Writes what a region plays, before its gain and fades, as one WAV. Ardour keeps a file for each channel,
-- and lets scripts export only the mix.

local BLOCK = 8192 -- samples read at once
local HEADER = "<c4I4c8I4I2I2I4I4I2I2c4I4"
local FLOAT = 3 -- a WAV's format code

local function interleaved(readable, memory, at, count)
  local channels, samples = readable:n_channels(), {}
  for channel = 1, channels do
    memory:clear()
    readable:read(memory:to_float(0), at, count, channel - 1)
    local block = memory:to_float(0):get_table(count)
    for i = 1, count do samples[(i - 1) * channels + channel] = block[i] end
  end
  return string.pack("<" .. string.rep("f", count * channels), table.unpack(samples, 1, count * channels))
end

return function(region, path)
  local readable, memory = region:to_audioregion():to_readable(), ARDOUR.DSP.DspShm(BLOCK)
  local count, channels = region:length():samples(), readable:n_channels()
  local rate, frame = Session:nominal_sample_rate(), 4 * channels
  local file, fault = io.open(path, "wb")
  local ok = file
  if ok then
    ok, fault = file:write(HEADER:pack(
      "RIFF", 36 + count * frame, "WAVEfmt ", 16, FLOAT, channels, rate, rate * frame, frame, 32,
      "data", count * frame
    ))
  end
  for at = 0, count - 1, BLOCK do
    if ok then ok, fault = file:write(interleaved(readable, memory, at, math.min(BLOCK, count - at))) end
  end
  if file then file:close() end
  if not ok then
    os.remove(path)
    error("Cannot write the region's audio to the mailbox (" .. fault .. ").", 0)
  end
end
