import csv
import io
import struct
import sys
from importlib import util
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from stable_audio_models import write_model

from engine.models.catalogue import load_backbone
from engine.models.weights import read_weights
from engine.palette.adapter import load_palette
from engine.palette.signals import blank
from engine.preparation.shelf import find_adapter, own_folder
from engine.training import finetune, lessons, library, loop
from engine.training.caption_table import table_captions

CPU = torch.device("cpu")
NEEDS_LIBRARY = pytest.mark.skipif(
    not util.find_spec("stable_audio_tools"), reason="needs stable-audio-tools"
)

pytestmark = pytest.mark.filterwarnings("ignore:::stable_audio_tools")


@pytest.fixture(autouse=True)
def small(tmp_path, monkeypatch):
    monkeypatch.setenv("CUELATCH_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    for module, name, value in [
        (lessons, "PIECE", 64),
        (lessons, "MOST_STEPS", 2),
        (library, "MOST_PIECES", 2),
        (finetune, "ROWS", 2),
        (finetune, "WARM_UP", 1),
    ]:
        monkeypatch.setattr(module, name, value)


def sound(name, seconds=0.3, rate=22_050, channels=1, level=0.2, **tags):
    path = Path("sounds", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    wave = level * np.sin(2 * np.pi * 700 * np.arange(round(seconds * rate)) / rate)
    with soundfile.SoundFile(path, "w", rate, channels) as file:
        for tag, text in tags.items():
            setattr(file, tag, text)
        file.write(wave[:, None].repeat(channels, 1))
    return path


def add_chunk(path, kind, body):
    data = path.read_bytes()[8:] + kind + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)
    path.write_bytes(b"RIFF" + struct.pack("<I", len(data)) + data)


@pytest.fixture
def captions(cuelatch):
    def read(*words):
        result = cuelatch("finetune", "sounds", "--list", *words)
        assert result.code == 0, result.err
        return {
            Path(name).name: text
            for name, text, _ in (line.split("\t") for line in result.out.splitlines()[1:])
        }

    return read


@pytest.fixture
def train(cuelatch):
    def run(*words, steps=2):
        result = cuelatch("finetune", "--own-takes", 1, "--steps", steps, "--device", "cpu", *words)
        assert result.code == 0, result.err
        return result

    return run


# Captions.


def test_names_become_captions(captions):
    expected = {
        "DOORWood_Old Barn Door Slam 03_JD_FARM.wav": "old barn door slam",
        "Footsteps/Gravel/BootsRunFast_take2_96k24.wav": "footsteps gravel boots run fast",
        "Dogs/01 - dog-bark (2).flac": "dog bark",
        "Rain/ZOOM0042.WAV": "rain",
        "808 Kick_C#2_120bpm.wav": "808 kick c#2 120bpm",
        "Tür_öffnen_24bit.aiff": "tür öffnen",
    }
    for name in [*expected, "._hidden.wav"]:
        sound(name)
    assert captions() == {Path(name).name: text for name, text in expected.items()}


def test_metadata_comes_before_the_name_unless_it_says_nothing(captions):
    for suffix in ("wav", "flac", "ogg", "mp3", "aiff"):
        sound(f"tagged.{suffix}", title="Kettle whistling")
    sound("comment.wav", title="Take 4", comment="A rusty gate")
    sound("snare.wav", comment="Made with Some Studio")
    add_chunk(sound("bext.wav"), b"bext", b"Ice cracking, close".ljust(602, b"\0"))
    add_chunk(sound("owl.wav"), b"bext", b"sSPEED=025.000-ND\r\nsTAKE=01\r\nsNOTE=\r\n".ljust(602, b"\0"))
    add_chunk(
        sound("ixml.wav"), b"iXML", b"<BWFXML><USER><DESCRIPTION>Tram bell</DESCRIPTION></USER></BWFXML>"
    )
    add_chunk(sound("utf8.wav"), b"bext", "Tür at 45°".encode().ljust(602, b"\0"))
    add_chunk(Path("sounds/utf8.wav"), b"iXML", bytes(64))  # room that a recorder kept and never filled
    add_chunk(sound("ansi.wav"), b"LIST", b"INFOICMT\x0a\0\0\0Caf\xe9 door\0")
    add_chunk(sound("torn.wav"), b"bext", b"x")
    assert captions() == {
        **{f"tagged.{suffix}": "Kettle whistling" for suffix in ("wav", "flac", "ogg", "mp3", "aiff")},
        "comment.wav": "A rusty gate",
        "snare.wav": "snare",
        "bext.wav": "Ice cracking, close",
        "owl.wav": "owl",
        "ixml.wav": "Tram bell",
        "utf8.wav": "Tür at 45°",
        "ansi.wav": "Café door",
        "torn.wav": "torn",
    }


@pytest.mark.parametrize(
    "table",
    [
        'a.wav,"café door, slam"\nb.wav,rain\n'.encode(),
        b"file,caption\na.wav,caf\xc3\xa9 door, slam\nb.wav,rain",
        "My sounds;;\r\n\r\nNo;Description;Filename\r\n1;café door, slam;A.WAV\r\n2;rain;b\r\n".encode(
            "cp1252"
        ),
        "Path\tMic\tCaption\r\nD:\\sfx\\a.wav\tMKH\tcafé door, slam\r\nsub\\b.wav\tMKH\train\r\n".encode(
            "utf-16"
        ),
    ],
)
def test_tables_are_read_as_people_save_them(table, captions):
    sound("a.wav", title="Something else"), sound("sub/b.wav"), sound("wind.wav")
    Path("table.csv").write_bytes(table)
    assert captions("--captions", "table.csv") == {
        "a.wav": "café door, slam",
        "b.wav": "rain",
        "wind.wav": "wind",
    }


@pytest.mark.parametrize(
    ("table", "caption"),
    [
        ("a.wav,45°\u00a0turn", "45° turn"),
        ("file,caption,\na.wav,rain,check this", "rain"),
        ('file,caption\ra.wav,"rain,\rthen hail"', "rain, then hail"),
        ("file;caption\n" + "other.wav;wind\n" * 300 + "a.wav;rain", "rain"),
        ("file,caption\n" + "folder/" * 50 + "a.wav,rain", "rain"),
    ],
    ids=["UTF-8", "a note in the margin", "two lines", "a larger library", "a long path"],
)
def test_a_caption_is_not_misread(table, caption, captions):
    sound("a.wav")
    Path("table.csv").write_bytes(table.encode())
    assert captions("--captions", "table.csv") == {"a.wav": caption}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (b'file,caption\na.wav,"12 inch cymbal\nb.wav,rain\n', "is not closed, in the row of 'a.wav'"),
        (b"file,caption,who\na.wav,door, slam,me\n", "put its caption in quotes"),
        (b"PK\3\4\0\0\x81\x8d", "save it as CSV"),
        (b"a.wav," + b"x" * 100_000, "100,000 characters"),
    ],
    ids=["quote", "comma", "workbook", "line"],
)
def test_a_table_that_would_be_misread_names_the_cause(table, cause, refusal):
    sound("a.wav"), sound("b.wav")
    Path("table.csv").write_bytes(table)
    assert cause in refusal("finetune", "sounds", "--captions", "table.csv", "--list")


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_a_linked_folder_is_read_once(captions):
    sound("rain.wav"), sound("../elsewhere/owl.wav"), sound(".cache/copy.wav")
    Path("sounds/birds").symlink_to("../elsewhere")
    Path("sounds/again").symlink_to(".")
    assert captions() == {"rain.wav": "rain", "owl.wav": "birds owl"}


def test_two_captions_for_a_name_that_two_files_share_are_refused(refusal):
    sound("Dogs/01.wav"), sound("Cats/01.wav")
    Path("table.csv").write_text("01.wav,a dog\n01.wav,a cat\n")
    assert "2 files have that name" in refusal("finetune", "sounds", "--captions", "table.csv", "--list")


def test_channels_that_cancel_are_not_learned_as_silence():
    wave = np.sin(np.arange(44_100, dtype="float32") / 9)
    fitted = library._fitted(load_backbone("built-in", CPU), np.stack([wave, -wave], 1), 44_100)
    assert np.abs(fitted).max() == pytest.approx(1, abs=0.01)


def test_the_list_can_be_edited_and_given_back(cuelatch, captions):
    sound("rain.wav"), sound("Doors/slam.wav")
    Path("list.tsv").write_text(cuelatch("finetune", "sounds", "--list").out.replace("doors slam", "a thud"))
    assert captions("--captions", "list.tsv") == {"rain.wav": "rain", "slam.wav": "a thud"}


@given(
    st.lists(st.from_regex(r'[a-z]{3}[a-z,;|" ]{0,12}[a-z]', fullmatch=True), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.permutations(range(3)),
)
def test_any_written_table_reads_back(tmp_path_factory, texts, separator, order):
    folder = tmp_path_factory.getbasetemp()
    wanted = {folder / str(n) / "hit.wav": " ".join(text.split()) for n, text in enumerate(texts)}
    rows = [("file", "caption", "who"), *((p.relative_to(folder), text, "me") for p, text in wanted.items())]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([row[i] for i in order] for row in rows)
    (folder / "table.csv").write_bytes(text.getvalue().encode())
    assert table_captions(folder / "table.csv", list(wanted), folder) == (wanted, 0)


def test_bad_requests_are_refused_before_any_work(refusal):
    sound("a.wav")
    Path("empty").mkdir()
    Path("mine.safetensors").write_text("mine")
    Path("other.csv").write_text("z.wav,rain\n")
    Path("wide.csv").write_text("a.wav,rain,outdoors\n")
    for words, cause in {
        "nowhere": "not a folder",
        "empty": "no audio",
        "sounds --steps 0": "--steps",
        "sounds --steps 1 --minutes 1": "not allowed",
        "sounds -o mine.safetensors": "there already",
        "sounds -o nowhere/new.safetensors": "Cannot write",
        "--captions other.csv": "for a folder",
        "sounds --captions none.csv": "Cannot read",
        "sounds --captions other.csv": "names a file",
        "sounds --captions wide.csv": "which column",
    }.items():
        assert cause in refusal("finetune", *words.split())
    assert Path("mine.safetensors").read_text() == "mine"


# Training.


def test_a_mixed_library_trains_a_file_and_only_changes_are_encoded_again(train, monkeypatch):
    sound("click.wav", 0.001, 96_000), sound("long.flac", 30, 8000, 6), sound("pair.mp3", 0.5, 44_100, 2)
    sound("hush.wav", level=0)
    Path("sounds/torn.wav").write_bytes(b"RIFF")
    Path("sounds/notes.txt").write_text("not audio")
    model, written = load_backbone("built-in", CPU), []
    shipped = find_adapter(model)
    monkeypatch.setattr(
        library, "write_piece", lambda *args: (written.append(args), lessons.write_piece(*args))
    )

    result = train("sounds")
    skipped = [line for line in result.err.splitlines() if "Skipped" in line]
    assert (
        len(skipped) == 2
        and "hush.wav: it is silent" in skipped[0]
        and "torn.wav: it is damaged" in skipped[1]
    )
    assert len(written) == 4
    new, old = load_palette(Path("sounds.safetensors"), model), load_palette(shipped, model)
    assert (new.always, new.family, new.knows) == (True, old.family, old.knows)
    assert 0 < (new.adapter.write.weight - old.adapter.write.weight).abs().max() < 0.01
    assert find_adapter(model) == shipped

    first = Path("sounds.safetensors").read_bytes()
    sound("click.wav", 0.2)
    assert "sounds-2.safetensors" in train("sounds").out
    assert len(written) == 5
    assert len(list(Path("data").rglob("*.count"))) == 3
    assert Path("sounds.safetensors").read_bytes() == first


def test_a_run_that_is_killed_ends_as_it_would_have(train, cuelatch, monkeypatch):
    sound("beep.wav")
    train("sounds", "-o", "whole", steps=4)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setitem(loop.REPORT_STEPS, "cpu", 1)
    learn, steps = finetune._School.learn, []

    def killed_once(school, step):
        steps.append(step)
        if steps == [1, 2, 3]:
            raise KeyboardInterrupt
        return learn(school, step)

    monkeypatch.setattr(finetune._School, "learn", killed_once)
    assert cuelatch("finetune", "sounds", "--own-takes", 1, "--steps", 4, "-o", "resumed").code == 130
    train("sounds", "-o", "resumed", steps=4)
    assert steps == [1, 2, 3, 3, 4]
    torch.testing.assert_close(read_weights(Path("resumed"))[0], read_weights(Path("whole"))[0])


def test_a_library_cannot_be_written_over_plain_takes(cuelatch):
    sound("beep.wav")
    (folder := own_folder(load_backbone("built-in", CPU))).mkdir(parents=True)
    assert "every take" in cuelatch("finetune", "sounds", "-o", folder / "adapter.safetensors").err


def test_training_makes_the_captions_sound_likelier(train, monkeypatch):
    monkeypatch.setitem(finetune.LEARNING_RATES, "further", 1e-2)
    audio, _ = soundfile.read(sound("dog bark.wav", 4, (model := load_backbone("built-in", CPU)).rate))
    train("sounds", steps=60)
    clean = model.encode(torch.tensor(audio[: 64 * model.hop]).float()[None, None])
    noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))

    def error(path):
        adapter = load_palette(path, model).adapter
        with adapter.applied(adapter.project(blank(1, 64, CPU))):
            guess = model.denoise(noise, 1.0, model.condition(["dog bark"], 1, 64)).clean
        return (guess - clean).square().mean()

    assert error(Path("sounds.safetensors")) < 0.8 * error(find_adapter(model))


@NEEDS_LIBRARY
@pytest.mark.parametrize("family", ["v", "sa3"])
def test_with_no_folder_the_adapter_becomes_the_models_own(family, train, tmp_path):
    (folder := tmp_path / family).mkdir()
    model = load_backbone(str(write_model(folder, family)), CPU)
    result = train("--model", folder)
    assert "cuelatch prepare" in result.out
    assert ("distilled" in result.err) == model.distilled
    first, palette = find_adapter(model).read_bytes(), load_palette(find_adapter(model), model)
    assert not palette.always and "loudness" in palette.knows and "beats" not in palette.knows
    assert palette.adapter.write.weight.any()
    assert all(b.any() for lora in palette.adapter.loras for b in lora.b)

    assert "is kept as" in train("--model", folder).out
    assert (own_folder(model) / "adapter-2.safetensors").read_bytes() == first
    assert load_palette(find_adapter(model), model).family == palette.family
