"""The evaluation's test prompts are wordings that training cannot produce."""

import csv
import os
import re
from pathlib import Path

import pytest

from engine.evaluation.sources import SOURCES
from engine.prompts import varied_prompts
from engine.training.data import phrasing, sounds

CORPUS = Path(os.environ.get("CUELATCH_CORPUS") or Path(__file__).parents[2] / "shared" / "corpus")


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings([*value, *value.values()])
    elif isinstance(value, tuple | list | set):
        for part in value:
            yield from strings(part)
    elif isinstance(value, sounds.Instrument):
        yield value.words


def plain(text):
    """Case, punctuation, articles and plurals make no new wording."""
    words = re.findall(r"\w+|\{\}", text.lower())
    return " ".join(word.removesuffix("s") for word in words if word not in ("a", "an", "the"))


TEXTS = list(strings([value for name, value in vars(sounds).items() if name.isupper()]))
FRAMES = {plain(text) for text in TEXTS if "{}" in text} - {"{}"}
NAMES = [name for text in TEXTS if "{}" not in text for name in text.split(", ")]
NAMES += [name for text in phrasing.ALSO.values() for name in text.split(", ")]


def cores(prompt):
    """The prompt, and what is left as frames are taken off it one by one."""
    found = {prompt}
    for frame in FRAMES:
        if match := re.fullmatch(frame.replace("{}", "(.+)"), prompt):
            found |= cores(match[1])
    return found


def clashes(prompts, wordings):
    known = set(map(plain, wordings))
    return [prompt for prompt in prompts if cores(plain(prompt)) & known]


PROMPTS = [prompt for source in SOURCES for prompt in source.prompts("test")]


def test_a_trained_wording_is_found_within_frames():
    trained = ["A cello", "quiet solo cello", "loud rain, close up"]
    assert clashes([*trained, "a cello in a cave"], NAMES) == trained


def test_no_test_prompt_is_a_wording_of_the_model_or_its_heads():
    assert clashes(PROMPTS, NAMES + varied_prompts()) == []


@pytest.mark.skipif(not CORPUS.is_dir(), reason="needs a corpus, which CUELATCH_CORPUS may name")
def test_no_test_prompt_is_a_caption_of_the_corpus():
    captions = []
    for folder, _, files in os.walk(CORPUS, followlinks=True):
        if "corpus.csv" in files:
            with Path(folder, "corpus.csv").open(encoding="utf-8-sig") as table:
                captions += (row["caption"] for row in csv.DictReader(table))
    assert captions
    assert clashes(PROMPTS, captions + [caption.replace("footstep", "walking") for caption in captions]) == []
