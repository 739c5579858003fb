"""The wheel, and the command as a whole."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, ROOT

import engine
from bridge.daws import DAWS
from engine.evaluation import judge
from engine.models.builtin.files import AUTOENCODER, SHIPPED, TRANSFORMER
from engine.palette import adapter
from engine.preparation import profile


def test_the_wheel_holds_what_the_product_reads_and_nothing_else():
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    held = {ROOT / file.distribution_path for file in builder.recurse_included_files()}
    folders = [ROOT / name for name in ("engine", "bridge", *(daw.source for daw in DAWS.values()))]
    code = {path for folder in folders for kind in ("*.py", "*.lua") for path in folder.rglob(kind)}
    model = {AUTOENCODER, TRANSFORMER, adapter.FILE, profile.FILE, *profile.read_profile(SHIPPED).heads}
    credits = {SHIPPED / "credits.csv", judge.SHIPPED.with_name("judge-credits.csv")}
    installed = Path(engine.__file__).parents[1]
    data = {SHIPPED / name for name in model} | {judge.SHIPPED} | credits
    assert held == code | {ROOT / path.relative_to(installed) for path in data}


def test_help_imports_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); from bridge.cli import build_parser;"
        "build_parser().format_help();"
        "print(*sorted({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).split() == [b"bridge", b"engine"]


def test_any_name_can_be_printed_where_the_code_page_lacks_it(tmp_path):
    (folder := Path(tmp_path, "雨 ²")).mkdir()
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    words = [*COMMAND, "install", "reaper", "--path", folder]
    assert str(folder) in subprocess.check_output(words, env=environment, cwd=ROOT).decode()
