"""cuelatch beside stable-audio-tools, on random weights in the real architectures. See docs/speed.md."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))  # for the makers of random models
