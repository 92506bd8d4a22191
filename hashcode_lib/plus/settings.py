"""HashCodePlus's settings."""

from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from hashcode_lib.settings import LinkSettings


class PlusSettings(LinkSettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "smoke": {"layers": 2, "max_tokens": 8, "structure_dim": 16, "steps": 4},
        "quick": {"steps": 250},
        "paper": {"encoder": "google-bert/bert-base-uncased"},
    }

    text_hops: NonNegativeInt = 3
    structure_hops: NonNegativeInt = 4
    structure_dim: NonNegativeInt = 512
    """The length of each node's random signature. 0 leaves the structure part out."""
    hidden_share: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of the edges that serve as targets at a time."""
    hide_targets: bool = True
    """Keep those out of the hops, as held-out edges are. False lets a target give itself away."""
    learned_norm: bool = True
    """False gives unit vectors."""

    batch_size: Annotated[int, Field(ge=2)] = 1024
    learning_rate: NonNegativeFloat = 3e-3
    """For the linear map of the text. 0 keeps it at the identity."""
    graph_learning_rate: NonNegativeFloat = 2e-2
    """For the gate. 0 weighs all hops of all nodes alike."""
