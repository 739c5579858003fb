"""More ways to ask for the sounds. Only the classifier that picks a prompt's sound learns from them."""

from __future__ import annotations

from random import Random

from engine.training.data import sounds

ALSO = {
    "piano": "honky-tonk piano, felt piano, Steinway, baby grand, ivories, piano ballad, nocturne",
    "electric piano": "Fender Rhodes, Wurly, tine piano, soul keys, vintage keyboard",
    "harpsichord": "spinet, virginals, plucked keyboard",
    "acoustic guitar": "strummed guitar, six-string, dreadnought, fingerstyle guitar, unplugged guitar",
    "nylon-string guitar": "flamenco guitar, bossa nova guitar, gut-string guitar",
    "electric guitar": "Stratocaster, Telecaster, amplified guitar, surf guitar, guitar through an amp",
    "electric bass": "Precision bass, fretless bass, funk bass, four-string bass, low end bass part",
    "upright bass": "stand-up bass, string bass plucked, bull fiddle, jazz bass walking",
    "double bass": "arco bass, orchestral basses, bass with a bow",
    "pizzicato strings": "pizz, violins plucking, string section plucked",
    "harp": "lyre, pedal harp, harpist, harp glissando",
    "organ": "cathedral organ, organ pipes, organist, hymn on the organ",
    "accordion": "concertina, bandoneon, musette, melodeon, bellows",
    "harmonica": "blues harp, mouth harp",
    "violin": "violinist, first violin, Stradivarius",
    "cello": "cellist",
    "flute": "flautist, transverse flute",
    "trumpet": "trumpeter, flugelhorn, fanfare",
    "trombone": "trombonist, sackbut, brass slide",
    "French horn": "hunting horn, horn in F, horn call",
    "tuba": "euphonium, oompah, bass brass",
    "singing voice": "baritone, tenor voice, a guy singing, wordless male vocals, vowel sung by a man",
    "drums": "a kit playing, drummer, backbeat, shuffle on drums, kick snare and hats, rhythm section drums",
    "rain": "drizzle, shower, cloudburst, monsoon, rainy day, rainstorm, wet weather, pattering drops",
    "fire": "hearth, bonfire, embers, blaze, burning logs, wood stove, inferno, torch flames",
    "sea waves": "breakers, tide, seashore, coast, swell on the shore, seaside, waves lapping, beach",
    "wind": "gust, draught, windy day, squall, blustery air, wind whistling, hurricane, desert wind",
    "water": "rapids, trickle, waterfall, fountain, rushing current, gurgling, running tap",
    "helicopter": "chopper, rotor blades, gunship, heli, Huey",
    "chainsaw": "lumberjack sawing, felling a tree with a saw, two-stroke saw, petrol saw",
    "engine": "diesel, V8, lorry, tractor, generator, car driving, exhaust, motorcycle, pistons",
    "crowd": "busy bar, pub, restaurant, many voices, babble, party guests, audience murmuring, market",
    "insects": "bees, flies, mosquito, wasp, hive, swarm, cicadas, bugs",
    "siren": "ambulance, police car, fire engine, cop car, emergency alarm wailing, blue lights",
    "car horn": "honk, klaxon, hooter, driver leaning on the horn, taxi horn, toot",
    "train": "freight wagons, railroad, subway, steam engine, carriages on rails, metro, tram",
    "birds": "sparrows, blackbird, robin, songbirds, dawn chorus, tweeting, finches, warbler, nightingale",
    "crow": "rooks, caw, corvid, jackdaw, ravens croaking",
    "dog barking": "terrier, guard dog, yapping, mutt, canine, German shepherd, kennel, ruff",
    "cat": "kitty, feline, miaow, tomcat, tabby, yowl",
    "sheep": "ewe, flock, goat, lambs, ram",
    "rooster": "cock crow, cockerel, farmyard wake-up call, chicken crowing",
    "baby crying": "newborn, toddler sobbing, bawling, child wailing, infant fussing",
    "sneeze": "atchoo, hay fever, someone with a cold",
    "thunder": "storm rumbling, thunderclap, thunderbolt, sky rumbling",
    "explosion": "bomb, grenade, detonation, dynamite, boom, blowing up, artillery, kaboom",
    "whoosh": "something swung through the air, fly-by, air rushing past, a swipe, a stick swishing",
    "door": "shutting a door, door latch, front door, cupboard door, doorway",
    "creak": "rusty gate, floorboard, squeak, groaning timber, old hinge, rocking chair",
    "glass breaking": "bottle smashing, shards, a pane shattering, broken window, dropped wine glass",
    "laser": "ray gun, phaser, pew pew, energy weapon, space blaster, plasma beam",
    "cards and dice": "shuffling a deck, dealing cards, rolling dice, poker chips, board game",
    "clock ticking": "grandfather clock, wristwatch, pendulum, second hand, timer, clockwork, stopwatch",
    "footsteps": "boots, pacing, footfalls, heels, strolling, marching, shoes on the ground, trudging",
    "metal impact": "blacksmith, steel struck, iron clank, pipe hit, hammering metal, banging a pan",
    "wood impact": "rapping on a table, plank struck, mallet on timber, a wooden thud, knuckles on a desk",
    "gunshot": "revolver, sniper, firearm, handgun, shootout, rounds fired, bullets",
}
MOODS = (
    "mournful, bright, dark, old, rusty, huge, tiny, lonely, eerie, playful, angry, lazy, smoky, vintage, "
    "modern, cheerful, dramatic, delicate, harsh, mellow, distant, close, heavy, light, icy, gritty, "
    "dreamy, frantic, sudden, tender, breathy, rich, thin, wild, haunting, jazzy, folk, classical, cartoon"
)
SETTINGS = (
    "in a hall, in a small room, at night, at dawn, outdoors, next door, in the distance, for a trailer, "
    "for a video game, in a horror film, in the city, in the countryside, in a forest, on a farm, on stage,"
    " in a cave, down the street, in winter, by the window, playing slowly, playing a quick tune, in a "
    "minor key, for the chorus, under the dialogue, with no reverb, recorded up close, going past, again "
    "and again, in the background, starting up, dying away, in the high register, down low, all alone"
)


def dressed(wording: str, rng: Random) -> str:
    """With words around it that say nothing of which sound it is."""
    framed = rng.choice((*sounds.PHRASE_FRAMES, *sounds.SOUND_FRAMES, *["{}"] * 30))
    before = [rng.choice(("a", "the", "", "")), *rng.sample(MOODS.split(", "), rng.randint(0, 2))]
    return " ".join(
        filter(None, [*before, framed.format(wording), rng.choice((*SETTINGS.split(", "), *[""] * 12))])
    )
