import subprocess
import sys
from pathlib import Path

import pytest
import soundfile


def test_the_gallery_links_each_take_with_its_plot_and_recordings(tmp_path):
    script = Path(__file__).parents[1] / "benchmarks" / "gallery.py"
    subprocess.run([sys.executable, script, "--docs", tmp_path, "--only", "rain,texture"], check=True)
    files = list((tmp_path / "gallery").iterdir())
    for name, linked in (
        ("gallery", ["rain.mp3", "rain.png"]),
        ("demonstrations", ["crackle.ogg", "steps.ogg", "texture.mp3", "texture.png"]),
    ):
        page = (tmp_path / f"{name}.md").read_text(encoding="utf-8")
        assert sorted(path.name for path in files if f"(gallery/{path.name})" in page) == linked
    assert "- sketch: loudness error" in page and "- timbre: error" in page
    assert soundfile.info(tmp_path / "gallery" / "rain.mp3").duration == pytest.approx(8, abs=0.1)
    assert sum(path.stat().st_size for path in files) < 3e6 / 8
