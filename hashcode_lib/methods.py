"""GraphFormers and HASH-CODE."""

from typing import ClassVar

from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.backbone import Backbone
from hashcode_lib.corpus import Corpus
from hashcode_lib.losses import Contrast
from hashcode_lib.method import LinkMethod
from hashcode_lib.network import Network
from hashcode_lib.objective import LinkObjective
from hashcode_lib.settings import FIVE_LOSSES, HashCodeSettings
from hashcode_lib.views import HashCodeObjective, Views
from overtone.method import Method, Space
from overtone.text.encoder import TextEncoder, TextMethod


class GraphFormers(LinkMethod):
    """GraphFormers (Yang et al., 2021), trained on in-batch link prediction."""

    space: ClassVar[Space] = {
        "learning_rate": [2e-4, 5e-4, 1e-3],
        "graph_learning_rate": [1e-3, 2e-3, 4e-3],
        "link_temperature": [0.05, 0.07, 0.1],
    }

    def network(self, encoder: TextEncoder, graph: Data) -> Network:
        return Backbone(encoder, self.trained_layers)

    def untrained(self) -> Method:
        shape = {*TextMethod.model_fields, "neighbours", "trained_layers"}
        return GraphFormers(**self.model_dump(include=shape), steps=0)


class HashCode(HashCodeSettings, GraphFormers):
    """HASH-CODE (Zhang et al., 2024): GraphFormers with five contrastive losses, Eq. 8."""

    space: ClassVar[Space] = {
        "alpha": [0.3, 0.5, 0.7, 0.9],
        **{f"{name}_weight": [0.01, 0.03, 0.1] for name in FIVE_LOSSES},
    }

    def objective(self, corpus: Corpus, links: csr_array, seed: int) -> LinkObjective:
        return HashCodeObjective(corpus, links, self, seed, self.own_losses)

    def own_losses(self, views: Views, unrelated: Tensor, contrast: Contrast) -> dict[str, Tensor]:
        """A subclass's further losses by name. Each is weighed by a field `<name>_weight`."""
        return {}
