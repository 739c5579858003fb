import json
import subprocess
import sys
from importlib import util
from pathlib import Path

import pytest
from stable_audio_models import family_config

pytestmark = pytest.mark.skipif(not util.find_spec("stable_audio_tools"), reason="needs stable-audio-tools")


def test_a_step_has_fewer_launches_than_the_librarys_and_no_step_waits_for_the_device(tmp_path):
    path, steps = tmp_path / "config.json", 30
    path.write_text(json.dumps(family_config("v")))
    command = ["-m", "benchmarks.speed", path, "--count", "--rows", "unguided,fast", "--steps", str(steps)]
    run = subprocess.run(
        [sys.executable, *command], cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr
    rows = [line.replace(",", "").split("|")[2:5] for line in run.stdout.splitlines() if " s, " in line]
    (launches, _, syncs), *ours = ([int(cell) for cell in row] for row in rows)
    assert launches / 4 < ours[0][1] < ours[0][0] < launches
    assert [own_syncs < steps <= syncs for *_, own_syncs in ours] == [True, True]
