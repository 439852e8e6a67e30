"""The reference game, and the files of data that it reads."""

from commgscan.games.reference.game import Reference

__all__ = ["Reference"]
