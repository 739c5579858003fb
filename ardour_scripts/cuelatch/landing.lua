-- Puts a ticket's takes on the take track or over their original, as one undo step. Each is a layer above
-- the ones before.

local use = ...
local library, sketches, tracks = use("library"), use("sketches"), use("tracks")

local function newest_file()
  local newest, highest = nil, 0
  for _, region in pairs(ARDOUR.RegionFactory.regions():table()) do
    local id = region:whole_file() and tonumber(tracks.id(region)) or 0
    if id > highest then newest, highest = region, id end
  end
  return newest, highest
end

--- Copies a take into the session. Importing straight to a track would ripple it, in an undo step of its own.
local function import(path)
  local files, before = C.StringVector(), select(2, newest_file())
  files:push_back(path)
  Editor:do_import(
    files, Editing.ImportSerializeFiles, Editing.ImportAsRegion, ARDOUR.SrcQuality.SrcBest,
    ARDOUR.MidiTrackNameSource.SMFTrackName, ARDOUR.MidiTempoMapDisposition.SMFTempoIgnore,
    Temporal.timepos_t(0), ARDOUR.PluginInfo(), ARDOUR.Track(), false
  )
  local file, id = newest_file()
  if id == before then error("Ardour did not import the take " .. path, 0) end
  return file
end

--- How far a ticket's original has been moved since. `zero` is where its file then began.
local function drift(ticket, track)
  local region = ticket.original and tracks.region(track, ticket.original)
  return region and tracks.bounds(region) - region:start():samples() - ticket.zero or 0
end

local function cut(file, ticket)
  local region = ARDOUR.RegionFactory.clone_region(file, true, false)
  local audio = region:to_audioregion()
  sketches.mark(region, ticket.sketch)
  region:set_length(Temporal.timecnt_t(ticket.stop - ticket.start))
  region:set_start(Temporal.timepos_t(ticket.offset or 0))
  audio:set_scale_amplitude(ticket.gain or 1)
  audio:set_fade_in_active(false) -- it would blunt an attack on the first beat
  audio:set_fade_out_active(not ticket.loop)
  return region
end

return function(ticket, takes)
  local source = tracks.by_id(ticket.track)
  if not source then error("The track was removed, so its take was left at " .. takes[1].path, 0) end
  -- Undoing nothing ends a drag. Its undo step may be open, and Ardour discards both if another begins.
  Editor:undo(0)
  local files = {}
  for i, take in ipairs(takes) do
    files[i] = import(take.path)
    library.add(files[i], ticket.note, take.path)
  end
  local track = ticket.original and source or tracks.for_takes(source)
  if not track then error("Ardour could not add a track, so the take is only in its list of sources.", 0) end

  local playlist = track:playlist()
  local start = Temporal.timepos_t(math.max(ticket.start + drift(ticket, track), 0))
  playlist:to_stateful():clear_changes()
  for _, file in ipairs(files) do playlist:add_region(cut(file, ticket), start, 1, false) end
  Session:begin_reversible_command("cuelatch take")
  Session:add_stateful_diff_command(playlist:to_statefuldestructible())
  Session:commit_reversible_command(nil)
end
