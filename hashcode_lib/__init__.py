"""HASH-CODE and its backbone, GraphFormers, for graphs whose nodes carry text."""

from hashcode_lib.methods import GraphFormers, HashCode

__all__ = ["GraphFormers", "HashCode"]
