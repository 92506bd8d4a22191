"""The Amazon reviews of 2014 (McAuley et al., SIGIR 2015)."""

import ast
import json
from array import array
from contextlib import suppress
from typing import NotRequired

import numpy as np
from pydantic import TypeAdapter
from torch_geometric.data import Data
from typing_extensions import TypedDict

from overtone.purchases import Purchases, second_level
from overtone.readers.lines import PathLike, lines_of


class Review(TypedDict):
    reviewerID: str
    asin: str
    unixReviewTime: float


class Product(TypedDict):
    asin: str
    title: NotRequired[str | None]
    description: NotRequired[str | None]
    brand: NotRequired[str | None]
    categories: NotRequired[list[list[str]] | None]


def read_amazon(reviews: PathLike, meta: PathLike, *, items_only: bool = False) -> Data:
    """Users linked to the items that they reviewed, or with `items_only` each item to the next.

    An item's text is its title, or else its description or brand. Its label is its category.
    """
    user_numbers: dict[str, int] = {}
    item_numbers: dict[str, int] = {}
    users, items, times = array("i"), array("i"), array("d")
    with lines_of(reviews) as lines:
        for review in map(TypeAdapter(Review).validate_json, lines):
            users.append(user_numbers.setdefault(review["reviewerID"], len(user_numbers)))
            items.append(item_numbers.setdefault(review["asin"], len(item_numbers)))
            times.append(review["unixReviewTime"])

    texts, categories = [""] * len(item_numbers), [""] * len(item_numbers)
    with lines_of(meta) as lines:
        for product in map(TypeAdapter(Product).validate_python, map(python_literal, lines)):
            if (item := item_numbers.get(product["asin"])) is not None:
                text = product.get("title") or product.get("description") or product.get("brand")
                texts[item], categories[item] = text or "", second_level(product.get("categories"))
    if not any(texts):
        raise ValueError(f"{meta} describes none of the reviewed items. Is it the right file?")

    in_order = np.stack([users, items])[:, np.lexsort((times, users))]
    purchases = Purchases(in_order, list(user_numbers), list(item_numbers), texts, categories)
    return purchases.item_graph() if items_only else purchases.user_item_graph()


def python_literal(line: str) -> object:
    """`ast.literal_eval`. A line without escapes is JSON but for its quotes, and far faster so."""
    if '"' not in line and "\\" not in line:
        with suppress(ValueError):
            return json.loads(line.replace("'", '"'))
    try:
        return ast.literal_eval(line.strip())
    except (SyntaxError, ValueError, TypeError):
        raise ValueError("this is not a whole Python dictionary") from None
