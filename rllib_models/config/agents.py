"""The built-in agents by name, for the settings and their checks, which come before torch is imported."""

FIXED_SPEAKERS = ("perfect", "mute", "random")
ATTENTION_LISTENERS = ("single", "hierarchical")
BUILT_IN = {
    "speaker": ("lstm", "modular", "seq2seq", *FIXED_SPEAKERS),
    "listener": (*ATTENTION_LISTENERS, "modular", "sequence"),
}
