-- A hook that runs the tests' Lua inside Ardour. Positions are quarter notes unless called samples.

ardour { type = "EditorHook", name = "driver" }

function factory()
  local home = os.getenv("HOME")
  local driver = setmetatable({}, { __index = _G })

  local function at(quarters)
    return Temporal.timepos_t.from_ticks(math.floor(quarters * Temporal.ticks_per_beat + 0.5))
  end

  function driver.track(name) return Session:route_by_name(name):to_track() end

  function driver.set_map(tempos, meters)
    local map = Temporal.TempoMap.write_copy()
    for _, meter in ipairs(meters) do map:set_meter(Temporal.Meter(meter[2], meter[3]), at(meter[1])) end
    for _, tempo in ipairs(tempos) do map:set_tempo(Temporal.Tempo(tempo[2], tempo[2], 4), at(tempo[1])) end
    Temporal.TempoMap.update(map)
  end

  function driver.add_marker(position)
    Editor:mouse_add_new_marker(at(position), ARDOUR.LocationFlags.IsMark, 0)
  end

  local function add_clip(track, path, passes, muted, stepped)
    local files, playlist = C.StringVector(), track:playlist()
    files:push_back(path)
    Editor:do_import(
      files, Editing.ImportSerializeFiles, Editing.ImportToTrack, ARDOUR.SrcQuality.SrcBest,
      ARDOUR.MidiTrackNameSource.SMFTrackNumber, ARDOUR.MidiTempoMapDisposition.SMFTempoIgnore,
      at(0), ARDOUR.PluginInfo(), track, false
    )
    local whole = playlist:top_region_at(at(0))
    playlist:remove_region(whole)
    Session:cfg():set_midi_copy_is_fork(false) -- a fork loses some of the controllers at its start
    for _, number in ipairs(stepped) do
      local kind = ARDOUR.AutomationType[number < 0 and "MidiPitchBenderAutomation" or "MidiCCAutomation"]
      local list = whole:control(Evoral.Parameter(kind, 0, math.max(number, 0)), false):list()
      list:set_interpolation(Evoral.InterpolationStyle.Discrete)
    end
    for _, pass in ipairs(passes) do
      local region = ARDOUR.RegionFactory.clone_region(whole, true, false)
      region:set_length(at(0):distance(at(pass[3])))
      region:set_start(at(pass[2]))
      region:set_muted(muted == 1)
      playlist:add_region(region, at(pass[1]), 1, false)
    end
  end

  -- It has no instrument, so the mix holds only takes.
  function driver.add_track(name, clips, volume)
    local midi = ARDOUR.ChanCount(ARDOUR.DataType("midi"), 1)
    local stereo = ARDOUR.ChanCount(ARDOUR.DataType("audio"), 2)
    local track = Session:new_midi_track(
      midi, stereo, true, ARDOUR.PluginInfo(), nil, nil, 1, name, ARDOUR.PresentationInfo.max_order,
      ARDOUR.TrackMode.Normal, false, false
    ):front()
    for _, clip in ipairs(clips) do add_clip(track, table.unpack(clip)) end
    local gain = track:gain_control()
    for i, point in ipairs(volume) do
      local jump = i > 1 and point[1] == volume[i - 1][1] and 1 / Temporal.ticks_per_beat or 0
      gain:alist():editor_add(at(point[1] + jump), 10 ^ (point[2] / 20), false)
    end
    if volume[1] then gain:set_automation_state(ARDOUR.AutoState.Play) end
  end

  --- A track with a trimmed region of a file. Positions are samples.
  function driver.add_recording(name, path, position, offset, length, linked)
    local order, files = ARDOUR.PresentationInfo.max_order, C.StringVector()
    local track = Session:new_audio_track(2, 2, nil, 1, name, order, ARDOUR.TrackMode.Normal, false, false)
    files:push_back(path)
    local how, where, start = Editing.ImportDistinctFiles, Editing.ImportToTrack, Temporal.timepos_t(position)
    if linked then
      Editor:do_embed(files, how, where, start, ARDOUR.PluginInfo(), track:front())
    else
      Editor:do_import(
        files, how, where, ARDOUR.SrcQuality.SrcBest, ARDOUR.MidiTrackNameSource.SMFTrackNumber,
        ARDOUR.MidiTempoMapDisposition.SMFTempoIgnore, start, ARDOUR.PluginInfo(), track:front(), false
      )
    end
    local region = driver.region(name)
    region:set_length(Temporal.timecnt_t(length))
    region:set_start(Temporal.timepos_t(offset))
  end

  function driver.region(name) return driver.track(name):playlist():region_list():table()[1] end

  --- Wires a track to one of the dummy backend's generators, and arms it or not.
  function driver.arm(name, port, armed)
    local track = driver.track(name)
    local input = track:to_midi_track():isnil() and track:input():audio(0) or track:input():midi(0)
    input:connect(port)
    track:rec_enable_control():set_value(armed, PBD.GroupControlDisposition.NoGroup)
  end

  function driver.gain_at(name, sample)
    return driver.track(name):gain_control():alist():eval(Temporal.timepos_t(sample))
  end

  function driver.comment(name, text)
    if text then driver.track(name):set_comment(text, nil) end
    return driver.track(name):comment()
  end

  function driver.deselect() Editor:deselect_all() end

  function driver.select_range(name, first_sample, last_sample)
    driver.deselect()
    Editor:set_punch_range(Temporal.timepos_t(first_sample), Temporal.timepos_t(last_sample), "punch")
    Editor:access_action("Editor", "select-punch-range")
    for _ = 0, Session:get_routes():size() do -- Lua cannot select a track outright
      local alone = Editor:get_selection().tracks:routelist():size() == 1
      if alone and driver.track(name):is_selected() then return end
      Editor:access_action("Editor", "select-next-route")
    end
    error("cannot select " .. name)
  end

  local function select_all(regions)
    driver.deselect()
    Editor:access_action("MouseMode", "set-mouse-mode-object")
    local views = ArdourUI.SelectionList()
    for _, region in ipairs(regions) do views:push_back(Editor:regionview_from_region(region)) end
    Editor:set_selection(views, ArdourUI.SelectionOp.Set)
  end

  function driver.select_regions(name) select_all(driver.track(name):playlist():region_list():table()) end

  function driver.top(name)
    local regions = driver.track(name):playlist():region_list():table()
    table.sort(regions, function(a, b) return a:layer() > b:layer() end)
    return regions[1]
  end

  function driver.select_top(name) select_all({ driver.top(name) }) end

  --- The top region's offset in samples, its gain, and whether it has a fade.
  function driver.playing(name)
    local top = driver.top(name):to_audioregion()
    return { top:start():samples(), top:scale_amplitude(), top:fade_in_active() or top:fade_out_active() }
  end

  --- Each region's first sample, length and file, from the bottom layer up.
  function driver.regions(name)
    local route = Session:route_by_name(name)
    local regions = route:isnil() and {} or route:to_track():playlist():region_list():table()
    table.sort(regions, function(a, b)
      return a:layer() < b:layer() or (a:layer() == b:layer() and a:position() < b:position())
    end)
    for i, region in ipairs(regions) do
      local path = region:source(0):to_filesource():path()
      regions[i] = { region:position():samples(), region:length():samples(), path }
    end
    return regions
  end

  function driver.track_names()
    local routes = Session:get_tracks():table()
    local function order(route) return route:presentation_info_ptr():order() end
    table.sort(routes, function(a, b) return order(a) < order(b) end)
    for i, route in ipairs(routes) do routes[i] = route:name() end
    return routes
  end

  function driver.range_markers()
    local names = {}
    for _, location in ipairs(Session:locations():list():table()) do
      names[#names + 1] = location:is_range_marker() and location:name() or nil
    end
    return names
  end

  function driver.remove_range_markers()
    for _, location in ipairs(Session:locations():list():table()) do
      if location:is_range_marker() then Session:locations():remove(location) end
    end
  end

  function driver.mute_all()
    for _, track in ipairs(Session:get_tracks():table()) do
      track:mute_control():set_value(1, PBD.GroupControlDisposition.NoGroup)
    end
  end

  function driver.export(folder, first_sample, last_sample)
    local export = Session:simple_export()
    export:set_name("mix")
    export:set_folder(folder)
    export:set_range(first_sample, last_sample)
    export:set_preset("75969a1c-3133-4694-864b-a1fa50e43348") -- WAV at the session's rate
    return export:run_export()
  end

  local function json(value)
    if type(value) == "string" then
      return '"' .. value:gsub('[\0-\31"\\]', function(c) return ("\\u%04x"):format(c:byte()) end) .. '"'
    elseif type(value) ~= "table" then
      return tostring(value)
    end
    local items = {}
    for i, item in ipairs(value) do items[i] = json(item) end
    return "[" .. table.concat(items, ",") .. "]"
  end

  return function()
    local order = io.open(home .. "/order", "rb")
    if not order then return end
    local source = order:read("a")
    order:close()
    os.remove(home .. "/order")
    local answer = io.open(home .. "/answer.part", "wb")
    answer:write(json({ pcall(function() return assert(load(source, "order", "t", driver))() end) }))
    answer:close()
    os.rename(home .. "/answer.part", home .. "/answer")
  end
end
