"""HASH-CODE, its backbone GraphFormers and its baselines, for graphs whose nodes carry text."""

from hashcode_lib.baselines.cascades import (
    BERTGAT,
    GAT,
    AdsGNN,
    BERTMaxSAGE,
    BERTMeanSAGE,
    MeanSAGE,
    TextGNN,
    TwinBERT,
)
from hashcode_lib.baselines.heterformer import Heterformer
from hashcode_lib.baselines.one_tower import BERT
from hashcode_lib.methods import GraphFormers, HashCode
from hashcode_lib.plus.method import HashCodePlus

__all__ = [
    "BERT",
    "BERTGAT",
    "GAT",
    "AdsGNN",
    "BERTMaxSAGE",
    "BERTMeanSAGE",
    "GraphFormers",
    "HashCode",
    "HashCodePlus",
    "Heterformer",
    "MeanSAGE",
    "TextGNN",
    "TwinBERT",
]
