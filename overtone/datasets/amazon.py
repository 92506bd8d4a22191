"""Amazon's Beauty, Toys and Sports purchases (McAuley et al., SIGIR 2015)."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from torch_geometric.data import Data

from overtone.datasets.download import GITHUB, fetch, pinned
from overtone.purchases import Purchases, second_level

TRANSREC = f"{GITHUB}/Linxyhaha/TransRec/da14d539a88bbdec4b1a36259b54068047134c29/data"
S3_REC = f"{GITHUB}/RUCAIBox/CIKM2020-S3Rec/2a81540ae18615d88ef88227b0c066e5b74781e5/data"
RECSYS_ID = f"{GITHUB}/Wenyueh/LLM-RecSys-ID/2200ad9fef647ef755c01d6d7e5c5de3082606c5/data"
# Sports' attribute names come from one source and their numbers from another. The two lists
# line up once these are left out.
NAMES_WITHOUT_NUMBER = {"Electronics", "Patio, Lawn & Garden", "General"}
NUMBERS_WITHOUT_NAME = {2, 23, 143, 273, 727, 835, 851, 1335, 1418, 1565, 1762, 1828, 2263}
SPORTS_ATTRIBUTES = 2277


def load_transrec(name: str, *, items_only: bool = False) -> Data:
    """Beauty or Toys, with titles and categories."""
    base = f"{TRANSREC}/{name}/rec_data"

    def by_item(file: str, key: str) -> list[Any]:
        # A pickle, which `fetch` has checked against its published hash.
        entries = np.load(fetch(pinned(name, file, base)), allow_pickle=True).item()[key]
        return [entries[str(item)] for item in range(len(entries))]

    titles = by_item("title_maps.npy", "id2title")
    texts = ["" if re.fullmatch(r"title_\d+", title) else title for title in titles]
    categories = list(map(second_level, by_item("category_map.npy", "id2category")))
    purchases = _purchases(fetch(pinned(name, "sequential_data.txt", base)), 0, texts, categories)
    return purchases.item_graph() if items_only else purchases.user_item_graph()


def load_sports() -> Data:
    """An item's text is its brand and categories, so there are no labels."""
    maps = json.loads(fetch(pinned("sports", "datamaps.json", f"{RECSYS_ID}/sports")).read_bytes())
    names = [
        name
        for key, name in maps["id2attribute"].items()
        if maps["attributeid2num"][key] >= 2 and name not in NAMES_WITHOUT_NUMBER
    ]
    numbers = [n for n in range(1, SPORTS_ATTRIBUTES + 1) if n not in NUMBERS_WITHOUT_NAME]
    name_of = dict(zip(numbers, names, strict=True))
    file = fetch(pinned("sports", "Sports_and_Outdoors_item2attributes.json", S3_REC))
    attributes = json.loads(file.read_bytes())
    texts = [
        ", ".join(filter(None, map(name_of.get, attributes[str(item)])))
        for item in range(1, len(attributes) + 1)
    ]
    histories = fetch(pinned("sports", "Sports_and_Outdoors.txt", S3_REC))
    return _purchases(histories, 1, texts, [""] * len(texts)).user_item_graph()


def _purchases(path: Path, first_item: int, texts: list[str], categories: list[str]) -> Purchases:
    """From lines of a user and then its items in order."""
    histories = [line.split() for line in path.read_text(encoding="ascii").splitlines()]
    pairs = [(user, int(i) - first_item) for user, row in enumerate(histories) for i in row[1:]]
    user_ids = [f"user-{row[0]}" for row in histories]
    item_ids = [f"item-{first_item + item}" for item in range(len(texts))]
    return Purchases(np.array(pairs).T, user_ids, item_ids, texts, categories)
