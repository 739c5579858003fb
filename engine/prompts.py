"""Varied prompts for heads to learn from, sorted by how their sounds die away."""

from __future__ import annotations

import random
from functools import cache

import numpy as np

from engine.models.builtin.text import embed, sentence_encoder

HELD = (
    "violin, viola, cello, bowed double bass, string quartet, string orchestra, erhu, flute, piccolo, "
    "recorder, shakuhachi, pan pipes, oboe, clarinet, bassoon, alto saxophone, tenor saxophone, bagpipes, "
    "harmonica, trumpet, muted trumpet, French horn, trombone, tuba, brass ensemble, church organ, Hammond "
    "organ, accordion, harmonium, choir, female voice singing, male voice humming, whistling, theremin, "
    "analog synth lead, sawtooth synth, square wave chiptune, warm synth pad, sub bass synth, overdriven "
    "guitar"
)
STRUCK = (
    "grand piano, upright piano, felt piano, Rhodes electric piano, harpsichord, clavinet, celesta, "
    "steel-string acoustic guitar, nylon guitar, clean electric guitar, jazz guitar, electric bass guitar, "
    "plucked upright bass, slap bass, harp, banjo, mandolin, ukulele, sitar, koto, pizzicato strings, "
    "marimba, pizzicato cello, a church bell, a gong, chimes, vibraphone, xylophone, glockenspiel, kalimba, "
    "music box, steel drum, tubular bells, plucked synth, 808 bass"
)
BEATS = (
    "rock drum kit, funk drum break, jazz drums with brushes, hip hop beat, trap hi-hats, house drum "
    "machine, techno kick and clap, drum and bass breakbeat, reggae drums, marching snare drums, taiko "
    "drums, congas, bongos, djembe, tabla, shaker and tambourine, hand claps, cowbell and woodblock, "
    "beatbox, samba percussion"
)
BEDS = (
    "pouring rain, flames and fire, a chainsaw running, a fan blowing, steam hissing, room tone, birdsong, "
    "rain on a roof, wind howling, a river flowing, a waterfall, surf on a beach, a crackling fireplace, a "
    "forest at dawn, crickets at night, bees buzzing, city traffic, a crowded restaurant, applause, a car "
    "engine idling, a motorbike passing, a train rolling, a jet overhead, a helicopter circling, a police "
    "siren, a power drill, a vacuum cleaner, factory machines, electrical hum, radio static, food sizzling, "
    "a dark ambient drone, a cinematic riser, a spaceship interior, rolling thunder, white noise"
)
EVENTS = (
    "footsteps on gravel, boots on a wooden floor, a door slamming, knocking, glass breaking, a hammer on "
    "nails, an anvil struck, chopping wood, swords clashing, punches, pistol shots, an explosion, "
    "fireworks, a cinematic impact, quick whooshes, laser zaps, interface clicks, typing on a keyboard, a "
    "ticking clock, splashing steps, a shovel digging, a drawer opening, cloth flapping, a switch clicking, "
    "water dripping, a ball bouncing, coins dropping, a horse trotting, a dog barking twice, a cat meowing, "
    "a baby crying, a rooster crowing, a cow mooing, a sheep bleating, a wolf howling, a car horn, "
    "a crow cawing, frogs croaking, a man coughing, a heartbeat, a snare hit, a kick drum, a crash cymbal"
)
CALLS = ("barking", "meowing", "crying", "rooster", "mooing", "bleating", "wolf", "car horn", "siren", "bees")
PLAYED = (
    "solo {}, slow melody",
    "solo {}, fast runs, dry recording",
    "{}, single notes, low register",
    "{}, single notes, high register",
    "{}, short detached notes with rests",
    "{}, one long note, quiet",
    "{} playing a chord progression",
    "{} riff, 110 BPM",
)
GROOVES = tuple(f"{{}}, {tempo} BPM" for tempo in (70, 85, 100, 120, 140, 170))
HEARD = ("{}", "{}, close", "{}, distant and quiet", "{}, field recording")

# The sounds, how fast they die away by nature in dB a second, and ways to ask for them.
FAMILIES = (
    (HELD, 0.0, PLAYED),
    (STRUCK, 12.0, PLAYED),
    (BEATS, 60.0, GROOVES),
    (BEDS, 0.0, HEARD),
    (EVENTS, 60.0, HEARD),
)


def varied_prompts() -> list[str]:
    """Every sound in every wording, in an order that makes any stretch of the list varied."""
    prompts = [
        form.format(name) for names, _, forms in FAMILIES for name in names.split(", ") for form in forms
    ]
    random.Random(0).shuffle(prompts)
    return prompts


@cache
def _known_sounds() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Embeddings, falls, and whether each has a pitch."""
    sounds = [
        (name, fall, text in (HELD, STRUCK) or any(call in name for call in CALLS))
        for text, fall, _ in FAMILIES
        for name in text.split(", ")
    ]
    names, falls, pitched = zip(*sounds, strict=True)
    return sentence_encoder()(names), np.array(falls), np.array(pitched)


def _voted(prompt: str, values: np.ndarray) -> float:
    """The value shared by the known sounds that the prompt is nearest to in meaning."""
    votes = np.exp(20 * _known_sounds()[0] @ embed(prompt))
    return float(max(set(values), key=lambda value: votes[values == value].sum()))


def natural_fall(prompt: str) -> float:
    """In dB a second."""
    return _voted(prompt, _known_sounds()[1])


def names_a_pitched_sound(prompt: str) -> bool:
    return bool(_voted(prompt, _known_sounds()[2]))
