"""The words that each of a library's sounds is learned under, from its metadata or else from its name."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import charset_normalizer
from tinytag import TinyTag
from wavinfo.riff_parser import parse_chunk
from wavinfo.wave_bext_reader import WavBextReader
from wavinfo.wave_ixml_reader import WavIXMLFormat

LONGEST = 300  # characters
TAGGED = (b"bext", b"iXML", b"ICMT", b"INAM")  # the chunks of a WAV that may describe it
# What programs, recorders and vendors write where a description should be.
BOILERPLATE = re.compile(
    r"https?:|www\.|©|\(c\)|copyright|rights reserved|\b(made|created|encoded|recorded|exported) (with|by)\b"
    r"|^(untitled|track|audio|take)[\W\d]*$|^\w+=|^[\da-f ]{24,}$|\ufffd",
    re.IGNORECASE,
)
# CatID_FXName_Creator_Source
UCS = re.compile(r"([A-Z]{2,}[A-Z][a-z]+|[A-Z]{4,})(?:-([^_]+))?_([^_]+)_[^_]+_.+")
TECHNICAL = re.compile(
    r"(?<![^\W_])(\d+(\.\d+)? ?k(hz)?(\d\d)?|\d+ ?-?bits?|(take|tk|var|rr|v)[ _-]?\d+)(?![^\W_])",
    re.IGNORECASE,
)
WORD = re.compile(r"\d+ ?bpm|(?<![^\W_])(?:[A-G][#b]?\d|[3-9]0[3-9])(?![^\W_])|[^\W\d_]+", re.IGNORECASE)
EMPTY_WORDS = {
    "audio",
    "copy",
    "final",
    "mono",
    "samples",
    "sfx",
    "sounds",
    "stereo",
    "untitled",
    "wav",
    "zoom",
}


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())[:LONGEST]


def decoded(data: bytes) -> str:
    """Tables and WAV tags do not state their encoding. Empty where none fits."""
    fits = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    return str(min(fits, key=lambda fit: fit.encoding == "cp1252", default=""))  # its own best may be Â°


def embedded_caption(path: Path) -> str:
    """Empty if there is none."""
    for text in map(tidy, _descriptions(path) if path.is_file() else ()):
        if (
            re.search(r"[^\W\d_]{3}", text)
            and not BOILERPLATE.search(text)
            and text not in (path.stem, path.name)
        ):
            return text
    return ""


def _descriptions(path: Path) -> Iterator[str]:
    """The likeliest first. Both readers raise all sorts on damaged tags, whose audio may yet be good."""
    chunks = {}
    with suppress(Exception), path.open("rb") as file:  # by chunk, as WavInfoReader loses all for one fault
        found = (chunk for part in parse_chunk(file).children for chunk in getattr(part, "children", [part]))
        chunks = {chunk.ident: chunk.read_data(file) for chunk in found if chunk[0] in TAGGED}
    with suppress(Exception):
        text = decoded(WavBextReader(chunks[b"bext"], "latin_1").description.encode("latin_1"))
        note = re.search(r"^\w?NOTE=(.*)", text, re.MULTILINE)  # a field recorder writes lines of key=value
        yield note[1] if note else text
    with suppress(Exception):
        ixml = WavIXMLFormat(chunks[b"iXML"].rstrip(b"\0")).parsed
        yield from (ixml.findtext(f".//{name}") or "" for name in ("DESCRIPTION", "NOTE"))
    for name in (b"ICMT", b"INAM"):  # tinytag would take these for UTF-8
        yield decoded(chunks[name].partition(b"\0")[0]) if name in chunks else ""
    with suppress(Exception):
        tags = TinyTag.get(path, duration=False)
        yield from (*tags.other.get("description", ()), tags.comment or "", tags.title or "")


def named_caption(path: Path, folder: Path) -> str:
    """The words of its name, after those of the two folders above it that the name lacks."""
    if ucs := UCS.fullmatch(path.stem):
        return " ".join(dict.fromkeys(_words(f"{ucs[2] or ''} {ucs[3]}"))) or " ".join(_words(ucs[1]))
    own = _words(path.stem)
    above = _words(" ".join(path.relative_to(folder).parts[:-1][-2:])) or ([] if own else _words(folder.name))
    known = {word.removesuffix("s") for word in own}
    return " ".join([*(word for word in dict.fromkeys(above) if word.removesuffix("s") not in known), *own])


def _words(name: str) -> list[str]:
    """Without numbering and formats, but with notes, tempos and drum machines."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", TECHNICAL.sub(" ", tidy(name)))
    return [
        word for word in map(str.lower, WORD.findall(spaced)) if len(word) > 1 and word not in EMPTY_WORDS
    ]
