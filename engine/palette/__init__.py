"""Audio Palette: an adapter that lets a model be told its loudness, pitch, brightness and timbre."""
