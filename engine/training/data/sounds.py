"""The sounds that the built-in model learns, and the words for them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Instrument:
    words: str  # names, separated by commas; the first is the one shown to users
    programs: tuple[int, ...]  # General MIDI, from 0
    low: int
    high: int
    recorded: str = ""  # a pattern that the captions of its recorded notes match
    sustains: bool = True
    chords: bool = False
    weight: float = 1.0

    @property
    def textures(self) -> tuple[float, ...]:
        """The odds of a line, of chords, of a line over a second part, and of notes that ring on."""
        if not self.chords:
            return (1, 0.015, 0.015, 0)
        return (1, 0.4, 0.3, 0.05 if self.sustains else 0.25)

    @property
    def darkening(self) -> float:
        """dB an octave that its overtones lose for each dB that it is played more softly."""
        return next((slope for slope, names in DARKENING.items() if self.names[0] in names), 0.13)

    @property
    def names(self) -> list[str]:
        return self.words.split(", ")


DARKENING = {
    0.22: ("trumpet", "trombone", "French horn", "tuba", "brass section"),
    0.17: ("piano", "electric piano", "saxophone", "clarinet", "flute", "singing voice"),
    0.05: ("organ", "Hammond organ", "harpsichord"),
}


def _struck(
    words: str, programs: tuple[int, ...], low: int, high: int, recorded: str = "", weight: float = 1.0
) -> Instrument:
    return Instrument(words, programs, low, high, recorded, sustains=False, chords=high > 72, weight=weight)


INSTRUMENTS = (
    _struck(
        "piano, grand piano, acoustic piano, upright piano, concert piano", (0, 1), 23, 104, "^piano", 2.5
    ),
    _struck("electric piano, Wurlitzer, Rhodes, e-piano, electric keys", (4,), 36, 92, "^Wurlitzer"),
    _struck("harpsichord, baroque harpsichord, cembalo", (6,), 33, 88, "^harpsichord", 0.8),
    _struck(
        "acoustic guitar, guitar, steel-string guitar, folk guitar, plucked guitar",
        (25,),
        40,
        83,
        "^acoustic guitar",
        1.3,
    ),
    _struck("nylon-string guitar, classical guitar, Spanish guitar, nylon guitar", (24,), 40, 83, "^nylon"),
    _struck("electric guitar, clean electric guitar, jazz guitar", (26, 27), 40, 86, "^electric guitar"),
    _struck(
        "electric bass, bass guitar, bass, fingered bass, bassline", (33, 34), 23, 64, "^electric bass", 1.3
    ),
    _struck(
        "upright bass, plucked double bass, walking jazz bass, acoustic bass",
        (32,),
        26,
        60,
        "^upright bass",
        0.8,
    ),
    _struck("harp, concert harp, plucked harp, Celtic harp", (46,), 36, 96, "^harp"),
    _struck(
        "pizzicato strings, pizzicato, plucked strings, pizzicato cello, pizzicato violin",
        (45,),
        36,
        84,
        "pizzicato",
        0.6,
    ),
    _struck("banjo, bluegrass banjo", (105,), 45, 84, "^banjo", 0.7),
    _struck("ukulele, uke, soprano ukulele", (), 57, 84, "^ukulele", 0.6),
    _struck("sitar, Indian sitar", (104,), 48, 79, weight=0.5),
    _struck("marimba, wooden mallets", (12,), 41, 96, "^marimba", 0.8),
    _struck("xylophone", (13,), 65, 100, "^xylophone", 0.5),
    _struck("vibraphone, vibes", (11,), 53, 89, "^vibraphone", 0.8),
    _struck("music box, celesta, tinkling bells", (8, 10), 60, 98, weight=0.6),
    _struck("glockenspiel, orchestral bells, bell lyre", (9,), 77, 106, "^glockenspiel", 0.6),
    _struck("kalimba, thumb piano", (108,), 55, 88, "^kalimba", 0.7),
    Instrument("organ, church organ, pipe organ", (19,), 36, 88, "^organ", chords=True),
    Instrument(
        "Hammond organ, drawbar organ, rock organ, electric organ", (16, 17), 40, 90, chords=True, weight=0.4
    ),
    Instrument("accordion, squeezebox, button accordion", (21,), 48, 86, "^accordion", chords=True),
    Instrument("harmonium, reed organ, pump organ", (20,), 38, 79, "^harmonium", chords=True, weight=0.4),
    Instrument("harmonica, blues harmonica, mouth organ", (22,), 52, 92, "^harmonica", weight=0.7),
    Instrument("violin, bowed violin, fiddle", (40,), 55, 96, "^violin", weight=1.6),
    Instrument("viola, bowed viola", (41,), 48, 84, "^viola", weight=0.7),
    Instrument("cello, bowed cello, violoncello", (42,), 36, 79, "^cello, bowed, sus", weight=1.8),
    Instrument("double bass, bowed double bass, contrabass", (43,), 26, 60, "^double bass", weight=0.8),
    Instrument(
        "strings, string section, string ensemble, orchestral strings, string orchestra",
        (48, 49),
        36,
        91,
        chords=True,
    ),
    Instrument("tremolo strings, string section tremolo", (44,), 36, 86, "tremolo", chords=True, weight=0.3),
    Instrument("flute, concert flute, silver flute", (73,), 59, 96, "^flute", weight=1.5),
    Instrument("pan flute, pan pipes, bamboo flute", (75,), 57, 91, weight=0.3),
    Instrument("whistling, a person whistling, ocarina", (78, 79), 65, 96, weight=0.3),
    Instrument("oboe, English horn, cor anglais", (68, 69), 55, 89, "^oboe"),
    Instrument("piccolo, fife", (72,), 72, 104, "^piccolo", weight=0.5),
    Instrument(
        "recorder, wooden recorder, descant recorder, tin whistle", (74,), 62, 96, "^recorder", weight=0.6
    ),
    Instrument("clarinet, B-flat clarinet", (71,), 50, 89, "^clarinet", weight=1.2),
    Instrument("bassoon", (70,), 34, 72, "^bassoon"),
    Instrument(
        "saxophone, sax, alto saxophone, tenor sax, jazz saxophone",
        (64, 65, 66, 67),
        40,
        86,
        "saxophone",
        weight=1.5,
    ),
    Instrument("trumpet, brass trumpet, cornet, bugle", (56,), 53, 86, "^trumpet", weight=1.3),
    Instrument("trombone, slide trombone", (57,), 36, 72, "^trombone"),
    Instrument("French horn, horn, orchestral horn", (60,), 38, 77, "^French horn", weight=0.8),
    Instrument("tuba, low brass, sousaphone", (58,), 26, 62, "^tuba"),
    Instrument("brass section, brass, horn section, brass ensemble", (61,), 43, 82, chords=True, weight=0.4),
    Instrument(
        "singing voice, a voice singing ah, male singer, vocal, a man singing",
        (),
        38,
        65,
        "^(?!female).*singing ah, sus",
    ),
    Instrument(
        "female voice, a woman singing, soprano, female singer, female vocal",
        (),
        55,
        84,
        "^female singing voice,",
    ),
    Instrument(
        "choir, choir singing aah, voices, choral pad",
        (52, 53),
        45,
        84,
        "^female singing voices",
        chords=True,
    ),
    Instrument(
        "distorted guitar, overdriven electric guitar, rock lead guitar", (29, 30), 40, 86, weight=0.5
    ),
    Instrument(
        "synth lead, synthesizer, analog synth, sawtooth lead, square wave synth",
        (80, 81),
        43,
        93,
        weight=0.8,
    ),
    Instrument("synth pad, pad, ambient pad, warm synth pad", (89, 90, 50), 40, 86, chords=True, weight=0.7),
    Instrument("synth bass, analog synth bass, electronic bass", (38, 39), 23, 62, weight=0.6),
)

# Words for a groove, and the General MIDI kits that play it. No kit means the recorded drums.
KITS: tuple[tuple[str, tuple[int, ...]], ...] = (
    ("drums, drum kit, drum groove, drum beat, a drummer playing, drum loop, funk drums, acoustic drums", ()),
    ("rock drums, rock drum beat, drum kit, drums, drum groove, pop drum beat", (0, 8, 16)),
    ("drum machine, electronic drums, 808 beat, techno beat, hip hop beat, house drum loop", (24, 25)),
    ("jazz drums, brushed drum kit, jazz drum groove", (32, 40)),
)
# Words for hand percussion, and its General MIDI keys.
PERCUSSION: tuple[tuple[str, tuple[int, ...]], ...] = (
    ("congas, bongos, hand drums, Latin percussion, percussion", (60, 61, 62, 63, 64)),
    ("shaker, maracas, tambourine", (54, 69, 70, 82)),
    ("woodblock, claves, metronome, click track", (75, 76, 77)),
    ("cowbell, agogo bells", (56, 67, 68)),
)

# Corpus categories to learn, with more words for each than its captions give.
RECORDED = {
    "airplane": "airplane, aeroplane, jet flying past, aircraft, plane flyby",
    "applause": "applause, an audience clapping, ovation, round of applause",
    "baby": "baby crying, crying infant, a wailing newborn",
    "bell": "bell, a ringing bell",
    "birds": "birds, birdsong, birds chirping, bird calls",
    "blade": "blade, sword slash, knife",
    "body percussion": "body percussion, claps and stomps",
    "car horn": "car horn, honking, a horn beeping in traffic",
    "cards and dice": "cards and dice, casino table sounds",
    "cat": "cat, cat meowing, meow, a kitten mewing",
    "chainsaw": "chainsaw, a chainsaw revving, power saw cutting wood",
    "church bells": "church bells, bells tolling, cathedral bells pealing",
    "city": "city, street ambience, traffic, urban background",
    "click": "click, clicking, switch clicks",
    "clock tick": "clock ticking, ticking clock, tick tock, clock",
    "cloth": "cloth, fabric rustling, clothes moving",
    "congas": "congas, bongos, hand drums",
    "cow": "cow, cow mooing, cattle, moo",
    "creak": "creak, creaking, squeaky hinge",
    "creature": "creature, monster growl, zombie",
    "crickets": "crickets, night insects",
    "crow": "crow, crows cawing, raven",
    "crowd": "crowd, crowd murmur, walla, people talking, chatter",
    "cymbal": "cymbal, cymbals, cymbal crash",
    "digging": "digging, shovel",
    "dog": "dog barking, dog, barks, a barking dog, woof, puppy, hound",
    "door": "door, doors opening and closing, door slam",
    "drum loop": "drums, drum loop, breakbeat, drum break",
    "electronic": "electronic bleeps, retro game sounds, beeps",
    "engine": "engine, car engine, motor running, engine idling, revving, motorbike, truck, vehicle",
    "explosion": "explosion, blast, explosions booming",
    "fire": "fire, crackling fire, campfire, flames burning, fireplace",
    "fireworks": "fireworks, firecrackers",
    "footsteps": "footsteps, walking, someone walking, steps, running feet",
    "glass break": "glass breaking, shattering glass, a window smashing",
    "grunt": "grunt, a person grunting",
    "gun handling": "gun reloading, cocking a gun",
    "gunshot": "gunshot, gunfire, gun shots, shooting, pistol, rifle, shotgun",
    "helicopter": "helicopter, helicopter rotor, a chopper hovering overhead",
    "hi-hat": "hi-hat, hi-hats, hihat pattern",
    "horse": "horse",
    "impact": "impact, thud, hits",
    "impact glass": "glass clinking, tapping on glass",
    "impact metal": "metal impact, metal clang, hitting metal, hammer on an anvil, metallic hits",
    "impact wood": "wood impact, knocking on wood, wooden knocks, knocking on a door, hitting wood",
    "insects": "insects, buzzing insects",
    "interface": "interface sounds, UI blips, notification",
    "kick": "kick drum, bass drum, kick, four on the floor kick",
    "laser": "laser, laser zaps, sci-fi blaster",
    "laughter": "laughter, laughing, giggles, a chuckle",
    "leaves": "leaves, dry leaves rustling, crunching leaves",
    "outdoors": "outdoor ambience, nature, forest ambience, countryside",
    "paper": "paper, turning pages",
    "punch": "punch, punches, fist fight",
    "rain": "rain, rainfall, pouring rain, a downpour, raindrops",
    "rooster": "rooster, a cockerel crowing, cock-a-doodle-doo",
    "scrape": "scrape, scraping",
    "sea waves": "sea waves, ocean waves, surf, waves crashing on a beach, the sea",
    "snare": "snare drum, snare, snare hits",
    "sheep": "sheep, sheep bleating, lamb, baa",
    "siren": "siren, police siren, ambulance siren, a wailing siren, air raid siren, emergency vehicle",
    "sneeze": "sneeze, sneezing, achoo",
    "tabla": "tabla, Indian hand drums",
    "thunder": "thunder, thunderstorm, rolling thunder, lightning strike",
    "tom": "toms, tom drums, tom-toms",
    "train": "train, a train passing, railway, locomotive",
    "typing": "typing, computer keyboard, typewriter",
    "water": "water, flowing water, a stream, river, babbling brook, creek",
    "whoosh": "whoosh, swoosh, swish, whooshes, a quick swing, transition sweep",
    "wind": "wind, howling wind, gusts of wind, breeze, gale, blizzard",
    "writing": "writing, scribbling",
}

# The sounds that carry on rather than die away, by their first names.
SUSTAINED = {instrument.names[0] for instrument in INSTRUMENTS if instrument.sustains} | {
    "chainsaw", "crickets", "engine", "fire", "helicopter", "insects", "outdoor ambience", "rain",
    "sea waves", "siren", "water", "wind", "airplane", "applause", "city", "crowd", "train",
}  # fmt: skip

# Frames around a name. None of them changes the sound, so the model learns to look past such words.
PHRASE_FRAMES = (
    "{}", "{}", "{}", "solo {}", "a {}", "{} melody", "{} line", "a {} playing a tune", "{} phrase",
    "{} solo", "someone playing the {}", "{} notes", "expressive {}", "a melody on {}",
    "{} part, dry studio recording", "warm {}", "{} riff", "a beautiful {} performance", "lyrical {}",
    "cinematic {}", "{} lead", "sad {}",
)  # fmt: skip
SOUND_FRAMES = (
    "{}", "{}", "{}", "{}", "the sound of {}", "{}, close up", "{} sound effect", "a recording of {}",
    "realistic {}", "{}, high quality", "{} nearby", "{} for a film scene", "{} sounds", "clean {}",
)  # fmt: skip
PULSE_FRAMES = (
    "steady {}",
    "rhythmic {}",
    "{} in time",
    "{} keeping a steady beat",
    "{} pattern",
    "tight {}",
)
LONG_FRAMES = ("sustained {}", "{} holding long notes", "{} drone", "slow {}", "a long held {} note")
FAST_FRAMES = ("fast {}", "{} runs", "rapid {} notes", "virtuoso {}", "{} arpeggios")
SHORT_FRAMES = ("staccato {}", "short {} notes", "{} stabs")
CHORD_FRAMES = ("{} chords", "{} chord progression", "chords on {}", "{} harmony")
DYNAMICS_FRAMES = {
    "even": ("{}",),
    "soft": ("soft {}", "quiet {}", "gentle {}", "{}, very quiet"),
    "loud": ("loud {}", "powerful {}", "{}, very loud"),
    "moving": ("swelling {}", "{} rising and falling", "{} with swells", "dynamic {}"),
}
