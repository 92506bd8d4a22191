"""The two tab-separated formats: Wikidata5M's and GraphFormers'."""

from array import array

import numpy as np
from torch_geometric.data import Data

from overtone.graph import text_graph
from overtone.readers.lines import PathLike, Paths, each_path, lines_of

NEIGHBOUR_MARK = "|'|"


def read_wikidata5m(triples: Paths, text: PathLike) -> Data:
    """Entities with their paragraphs, linked by triples of any relation (Wang et al., 2021).

    An entity that only the triples name has no text.
    """
    number: dict[str, int] = {}
    texts = []
    with lines_of(text, needs_last_break=True) as lines:
        for line in lines:
            entity, tab, paragraph = line.partition("\t")
            entity = entity.strip()
            if not tab or not entity:
                raise ValueError("expected an entity, a tab and its text")
            if entity in number:
                raise ValueError(f"entity {entity} already has a text")
            number[entity] = len(number)
            texts.append(paragraph.strip())

    ends = array("i")
    for path in each_path(triples):
        with lines_of(path, needs_last_break=True) as lines:
            for line in lines:
                head, _, tail = _fields(line, "head, relation and tail", 3)
                ends.append(number.setdefault(head, len(number)))
                ends.append(number.setdefault(tail, len(number)))
    if min(ends) >= len(texts):
        raise ValueError(f"No entity of the triples has a text in {text}. Is it the right file?")
    texts += [""] * (len(number) - len(texts))
    return text_graph(np.reshape(ends, (-1, 2)).T, texts, node_id=list(number))


def read_graphformers(paths: Paths) -> Data:
    """Each line links a query to a key, and both to their neighbours. A text is a node."""
    number: dict[str, int] = {}
    sources, targets = array("i"), array("i")
    for path in each_path(paths):
        with lines_of(path, needs_last_break=True) as lines:
            for line in lines:
                centres = []
                for side in _fields(line, "query and key", 2):
                    texts = [text.strip() for text in side.split(NEIGHBOUR_MARK)]
                    if not texts[0]:
                        raise ValueError("a centre has no text, so it cannot be told from others")
                    centre, *others = [number.setdefault(t, len(number)) for t in texts if t]
                    centres.append(centre)
                    sources.extend([centre] * len(others))
                    targets.extend(others)
                sources.append(centres[0])
                targets.append(centres[1])
    return text_graph(np.stack([sources, targets]), list(number))


def _fields(line: str, names: str, count: int) -> list[str]:
    fields = [field.strip() for field in line.rstrip().split("\t")]
    if len(fields) != count or not all(fields):
        raise ValueError(f"expected {names} with tabs between them, but found {line[:80]!r}")
    return fields
