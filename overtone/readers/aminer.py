"""AMiner's DBLP citation network, V10 to V12 (Tang et al., KDD 2008)."""

from array import array
from collections.abc import Iterator
from typing import NotRequired

import numpy as np
import pandas as pd
import torch
from pydantic import ConfigDict, TypeAdapter, with_config
from torch_geometric.data import Data
from typing_extensions import TypedDict

from overtone.graph import text_graph
from overtone.readers.lines import Paths, each_path, lines_of


class Field(TypedDict):
    name: str


@with_config(ConfigDict(coerce_numbers_to_str=True, cache_strings="keys"))
class Paper(TypedDict):
    id: str
    title: str | None
    references: NotRequired[list[str] | None]
    fos: NotRequired[list[Field] | None]


def read_aminer(paths: Paths, *, fields: int = 30) -> Data:
    """Papers with their titles, linked by citations. References to absent papers are dropped.

    `y` is multi-hot over the most frequent `fields` of study, which `class_names` lists.
    """
    if fields < 2:
        raise ValueError(f"fields is a count from 2, not {fields}.")
    parse = TypeAdapter(Paper).validate_json
    titles: dict[str, str] = {}
    field_numbers: dict[str, int] = {}
    # References wait as 64-bit hashes, at a fifteenth of the memory that strings would take.
    cited, cited_counts, studied, studied_counts = array("q"), array("i"), array("i"), array("i")
    for path in each_path(paths):
        with lines_of(path) as lines:
            for paper in map(parse, _records(lines)):
                if paper["id"] in titles:
                    raise ValueError(f"paper {paper['id']} was listed before")
                titles[paper["id"]] = paper["title"] or ""
                references = paper.get("references") or []
                cited.extend(map(hash, references))
                cited_counts.append(len(references))
                names = dict.fromkeys(field["name"] for field in paper.get("fos") or [])
                studied.extend([field_numbers.setdefault(n, len(field_numbers)) for n in names])
                studied_counts.append(len(names))

    papers = np.arange(len(titles), dtype=np.int32)
    targets = pd.Index(np.fromiter(map(hash, titles), np.int64)).get_indexer(np.asarray(cited))
    edges = np.stack([papers.repeat(cited_counts), targets], dtype=np.int32)[:, targets >= 0]
    graph = text_graph(edges, list(titles.values()), node_id=list(titles))
    if field_numbers:
        commonest = np.argsort(-np.bincount(studied), kind="stable")[:fields]
        columns = pd.Index(commonest).get_indexer(np.asarray(studied))
        y = np.zeros((len(titles), len(commonest)), np.int8)
        y[papers.repeat(studied_counts)[columns >= 0], columns[columns >= 0]] = 1
        # One column would be read as class numbers, where −1 is unknown.
        graph.y = torch.from_numpy(y if len(commonest) > 1 else y[:, 0] - 1)
        graph.class_names = np.array(list(field_numbers), object)[commonest].tolist()
    return graph


def _records(lines: Iterator[str]) -> Iterator[str]:
    """V10 and V11 hold a record a line. V12 puts brackets around them, and commas between."""
    is_open = False
    for line in map(str.strip, lines):
        is_open = (is_open or line[0] == "[") and line[-1] != "]"
        if record := line.strip("[], \t"):
            yield record
    if is_open:
        raise ValueError("the array has no closing ], so the file is cut short")
