"""The settings that all methods on text share, HASH-CODE's own, and the presets."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from overtone.text.encoder import TextMethod

FIVE_LOSSES = ("tc", "nc", "sc", "tnc", "nsc")
PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {
        "layers": 2,
        "max_tokens": 8,
        "neighbours": 3,
        "batch_size": 16,
        "steps": 4,
    },
    "quick": {"learning_rate": 5e-4, "steps": 200, "validate_every": 100},
    # Section 5.1.3, with GraphFormers' defaults where it is silent. No approximation is on.
    "paper": {
        "encoder": "google-bert/bert-base-uncased",
        "pooling": "cls",
        "trained_layers": None,
        "neighbours": 5,
        "refresh_every": 0,
        "dropout": True,
        "learning_rate": 1e-5,
        "graph_learning_rate": 1e-5,
        "validate_every": None,
        "patience": 2,
    },
}


class LinkSettings(TextMethod):
    link_temperature: PositiveFloat = 0.07
    batch_size: Annotated[int, Field(ge=2)] = 64
    """Edges per step."""
    learning_rate: PositiveFloat = 2e-4
    graph_learning_rate: PositiveFloat = 2e-3
    """For the weights that are not pretrained."""
    steps: NonNegativeInt | None = None
    """A cap on training. None trains until validation stops improving, at most 100 epochs."""
    validate_every: PositiveInt | None = 200
    """Steps between validations, if fewer than an epoch. None validates once an epoch."""
    patience: PositiveInt = 3
    """Stop after this many validations without a better P@1."""

    def loss_weights(self) -> dict[str, float]:
        """The losses in use, by name."""
        return {"link": 1.0}


class BackboneSettings(LinkSettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = PRESETS

    neighbours: NonNegativeInt = 32
    """The most neighbours that a node sees."""
    trained_layers: PositiveInt | None = 1
    """Train, and nest the graph step in, only the top layers. None trains the whole encoder."""
    refresh_every: NonNegativeInt = 100
    """Steps for which neighbours' states are reused. 0 encodes them each step, with gradients."""
    dropout: bool = False
    """Whether the encoder's own dropout is on in training."""


class HashCodeSettings(BackboneSettings):
    alpha: Annotated[float, Field(gt=0, le=1)] = 0.5
    """α of Eq. 2. At 1 the loss is the spectral contrastive loss, Eq. 1."""
    radius: PositiveFloat = 3.0
    """Views lie on a sphere of this radius in Eq. 2."""
    contrast: Literal["hfc", "infonce"] = "hfc"
    infonce_temperature: PositiveFloat = 0.2

    link_weight: NonNegativeFloat = 1.0
    """0 trains Eq. 8 alone."""
    tc_weight: NonNegativeFloat = 0.03
    nc_weight: NonNegativeFloat = 0.03
    sc_weight: NonNegativeFloat = 0.03
    tnc_weight: NonNegativeFloat = 0.03
    nsc_weight: NonNegativeFloat = 0.03

    anchors: Annotated[int, Field(ge=2)] = 32
    """M of Eqs. 3 to 7: how many of a batch's queries enter the five losses."""
    longest_span: PositiveInt = 3
    selected_share: Annotated[float, Field(gt=0, le=1)] = 0.8
    """The share of TC's candidate negatives that is kept."""
    mixed_negatives: NonNegativeInt = 8
    """Negatives that mixup adds for each of NC's anchors."""
    subgraph_size: Annotated[int, Field(ge=2)] = 10

    def loss_weights(self) -> dict[str, float]:
        fields = type(self).model_fields
        names = [name.removesuffix("_weight") for name in fields if name.endswith("_weight")]
        return {name: weight for name in names if (weight := getattr(self, f"{name}_weight"))}

    @model_validator(mode="after")
    def _has_a_loss(self) -> Self:
        if not self.loss_weights():
            raise ValueError("Every loss weight is 0, so there is nothing to train.")
        return self
