"""Streaming readers for the full-size files behind the HASH-CODE paper's graphs."""

from overtone.readers.amazon import read_amazon
from overtone.readers.aminer import read_aminer
from overtone.readers.tsv import read_graphformers, read_wikidata5m

__all__ = ["read_amazon", "read_aminer", "read_graphformers", "read_wikidata5m"]
