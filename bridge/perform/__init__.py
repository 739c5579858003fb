"""`cuelatch perform`: a microphone or a MIDI port in, takes out. Times are those of `time.perf_counter`."""
