"""What the agents play: the `Game` interface, the built-in games, and the settings of a game with its channel."""

# A name is short for an import path.
BUILT_IN_GAMES = {
    "grid": "commgscan.games.grid:Grid",
    "reconstruction": "commgscan.games.reconstruction:Reconstruction",
    "reference": "commgscan.games.reference.game:Reference",
    "task-and-talk": "commgscan.games.task_and_talk:TaskAndTalk",
    "pettingzoo": "commgscan.games.adapter:PettingZooGame",
}
CODE_OPTIONS = ("env", "concept")  # A game's options of these names may be import paths, and are plug-ins.
