"""Prompts for each class, between bars, dealt to `tune` and `test` in turn.

The built-in model is trained on none of the `test` ones.
"""

WORDINGS = {
    "piano": "a piano line|piano played in a small hall|acoustic piano|a simple tune on a baby grand piano",
    "electric piano": "electric piano line|mellow vintage electric piano|e-piano|seventies Wurlitzer keys",
    "acoustic guitar": "picked acoustic guitar|fingerpicked acoustic guitar|an acoustic guitar line|"
    "an unplugged guitar with a woody tone",
    "electric guitar": "electric guitar line|electric guitar through a clean amp|an electric guitar|"
    "picked electric guitar, no distortion",
    "electric bass": "bass guitar line|round electric bass, played with fingers|fingered electric bass|"
    "a bass guitar recorded direct",
    "upright bass": "plucked upright bass|upright bass plucked in a jazz club|an upright bass line|"
    "woody stand-up bass, plucked",
    "harp": "plucked harp|an orchestral pedal harp|a harp line|a harpist plucking the strings",
    "harpsichord": "a harpsichord|an antique harpsichord|harpsichord line|harpsichord in the style of Bach",
    "banjo": "a banjo|twangy five-string banjo|banjo line|country picking on a banjo",
    "pizzicato": "pizzicato strings|orchestra strings played pizzicato|a pizzicato line|"
    "playful pizzicato plucks",
    "marimba": "a marimba|rosewood marimba with yarn mallets|marimba line|mellow concert marimba",
    "xylophone": "a xylophone|bright orchestral xylophone|xylophone line|xylophone hit with hard sticks",
    "vibraphone": "a vibraphone|smooth lounge vibraphone|vibraphone line|a jazz player on the vibraphone",
    "glockenspiel": "a glockenspiel|sparkling little glockenspiel|glockenspiel line|"
    "a lullaby on the glockenspiel",
    "kalimba": "a kalimba|a small African kalimba|kalimba line|kalimba tines plucked with the thumbs",
    "organ": "an organ|a big cathedral organ|organ line|pipe organ playing a hymn",
    "accordion": "an accordion|French cafe accordion|accordion line|a street musician's accordion",
    "harmonica": "a harmonica|a lonesome cowboy harmonica|harmonica line|folk tune blown on a harmonica",
    "violin": "bowed violin|a violinist playing legato|a violin line|singing classical violin",
    "cello": "a cello|a cellist bowing a smooth line|cello line|rich, dark cello played arco",
    "double bass": "bowed double bass|orchestral double bass played arco|a contrabass|"
    "deep contrabass played with a bow",
    "tremolo strings": "tremolo strings|suspenseful tremolo in the strings|string section tremolo|"
    "an orchestra's strings bowing tremolo",
    "flute": "a flute|airy orchestral flute|flute line|a flautist playing a flute air",
    "clarinet": "a clarinet|smooth, woody clarinet|clarinet line|clarinet in a chamber piece",
    "bassoon": "a bassoon|reedy orchestral bassoon|bassoon line|a comic tune for bassoon",
    "saxophone": "a saxophone|smoky late-night saxophone|sax line|a busker playing the sax",
    "trumpet": "a trumpet|bright fanfare trumpet|trumpet line|a trumpeter playing with an open bell",
    "trombone": "a trombone|big band tenor trombone|trombone line|a trombonist playing a ballad",
    "french horn": "a French horn|noble, heroic French horn|French horn line|"
    "French horn calling in an orchestra",
    "tuba": "a tuba|fat marching band tuba|tuba line|deep oompah tuba",
    "singing voice": "a singing voice|a singer holding an open aah vowel|sung aah|"
    "wordless vocals, sung on ah",
    "drums": "drum beat|a session drummer laying down a groove|a rock beat on a drum kit|"
    "backbeat on a studio drum set|kick, snare and hi-hat pattern|live drums for a pop song|"
    "a drummer keeping time|punchy breakbeat on real drums",
    "rain": "rain falling|rain coming down on the street|heavy rain|a wet day with constant rain",
    "fire": "a fire burning|logs crackling in the hearth|log fire|a bonfire popping and burning",
    "sea waves": "sea waves|waves rolling onto the sand|waves on the shore|"
    "ocean swell breaking along the coast",
    "wind": "wind blowing|cold wind across an empty plain|a strong wind|a blustery, windy day",
    "water": "running water|a brook running over stones|a river|river water rushing by",
    "helicopter": "a helicopter|a rescue helicopter circling above|helicopter rotor|"
    "thudding helicopter blades",
    "chainsaw": "a chainsaw|a lumberjack's chainsaw felling a tree|chainsaw cutting wood|"
    "petrol chainsaw at full throttle",
    "engine": "an engine running|an old truck engine ticking over|a car engine|the motor of a car, idling",
    "crowd": "a crowd|lots of people talking in a busy hall|people chattering|the murmur of a large crowd",
    "insects": "buzzing insects|flies buzzing around the room|insects|a swarm of buzzing bugs",
    "siren": "a siren|an ambulance siren wailing|a police siren|emergency vehicle with its siren on",
    "train": "a train|a freight train rolling down the tracks|a train passing|"
    "railway carriages rattling past",
    "birds": "birds chirping|songbirds in the garden at dawn|small birds tweeting|"
    "little birds twittering in a tree",
    "crow": "a crow|crows cawing over a graveyard|a crow cawing|the harsh caw of a crow",
    "dog": "dog barks|a guard dog barking at a stranger|barking|the neighbour's dog barks",
    "cat": "a cat|a hungry cat meowing for food|meowing|a house cat's meow",
    "sheep": "a sheep|sheep baaing in a field|bleating|a lamb bleats for its mother",
    "rooster": "rooster|a farmyard rooster crows at sunrise|a cock crowing|the morning call of a rooster",
    "baby": "crying baby|a hungry baby cries in its cot|an infant wailing|an upset newborn bawling",
    "sneeze": "a sneeze|a man with a cold sneezes|sneezes|somebody lets out a big sneeze",
    "thunder": "thunder|thunder booming in a stormy sky|a clap of thunder|a long peal of thunder",
    "explosion": "an explosion|a bomb going off|a big blast|dynamite exploding in a quarry",
    "whoosh": "a whoosh|a stick swung fast through the air|swish through the air|"
    "quick whooshes for a transition",
    "door": "a door|someone shuts the front door|a door shuts|a wooden door is opened, then closed",
    "creak": "a creak|old floorboards creaking|creaking wood|a rusty hinge creaks slowly",
    "glass break": "glass breaking|a bottle shatters on the floor|smashing glass|"
    "a pane of glass gets smashed",
    "laser": "a laser|a spaceship firing its lasers|laser shots|pew pew ray gun zaps",
    "car horn": "a car horn|an angry driver honking the horn|honking|a taxi beeps its horn",
    "cards and dice": "cards and dice|dealing cards and rolling dice|rolling dice|"
    "poker chips and playing cards",
    "clock tick": "clock ticks|an old clock ticking on the mantelpiece|ticking|the tick of a wall clock",
    "footsteps": "someone walking|a person's footsteps down a path|steps on a floor|boots walking along",
    "impact metal": "metal impact|a steel pipe being struck|a metallic clang|banging on a sheet of metal",
    "impact wood": "wood impact|rapping on a wooden table|a knock on wood|striking a wooden plank",
    "gunshot": "a gunshot|a pistol being fired|gun firing|rifle shots at a firing range",
}
