"""ASP (Chen and Kou, AAAI 2023), and its baselines for graphs whose nodes carry features."""

from asp_lib.asp import ASP
from asp_lib.baselines.bgrl import BGRL
from asp_lib.baselines.dgi import DGI
from asp_lib.baselines.geom_gcn import GeomGCN
from asp_lib.baselines.grace import GRACE, GRACEMLP
from asp_lib.baselines.graph_acl import GraphACL
from asp_lib.baselines.poly_gcl import PolyGCL
from asp_lib.baselines.rosa import RoSA, RoSAMLP
from asp_lib.baselines.supervised import APPNP, GAT, GCN, MLP, SGC
from asp_lib.plus import ASPPlus

__all__ = [
    "APPNP",
    "ASP",
    "BGRL",
    "DGI",
    "GAT",
    "GCN",
    "GRACE",
    "GRACEMLP",
    "MLP",
    "SGC",
    "ASPPlus",
    "GeomGCN",
    "GraphACL",
    "PolyGCL",
    "RoSA",
    "RoSAMLP",
]
