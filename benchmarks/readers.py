"""Each streaming reader on generated files, in a process of its own.

python -m benchmarks.readers --records 1000000
"""

import argparse
import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

import overtone as ot
from benchmarks.isolated import isolated, peak_gigabytes

WORDS = [f"word{number}" for number in range(5000)]
SENTENCES = [" ".join(random.Random(seed).choices(WORDS, k=8)) for seed in range(1000)]


def text(node: int, sentences: int = 1) -> str:
    """Distinct for every node."""
    return " ".join([str(node), *(SENTENCES[(node + s) % 1000] for s in range(sentences))])


def others(count: int, among: int) -> list[int]:
    return random.choices(range(among), k=count)


def paper(row: int, rows: int) -> str:
    """Ten references, of which half dangle, and an abstract that the reader has to skip."""
    record = {
        "id": row,
        "title": text(row),
        "references": others(10, 2 * rows),
        "indexed_abstract": {"InvertedIndex": {word: [row % 50] for word in WORDS[:40]}},
        "fos": [{"name": WORDS[field], "w": 0.5} for field in others(8, 5000)],
    }
    return ("," if row else "[\n") + json.dumps(record) + ("\n]" if row == rows - 1 else "")


def pair(row: int, rows: int) -> str:
    return "\t".join("|'|".join(map(text, others(6, rows))) for _ in range(2))


def review(row: int, rows: int) -> str:
    record = {"reviewerID": f"U{row // 5}", "asin": f"B{random.randrange(rows)}"}
    return json.dumps(record | {"reviewText": text(row, 4), "unixReviewTime": row})


def product(row: int, rows: int) -> str:
    """A third of the titles have an apostrophe, which rules out the fast parser."""
    title = text(row) + "'s" * (row % 3 == 0)
    record = {"asin": f"B{row}", "title": title, "categories": [["Beauty", WORDS[row % 20]]]}
    return repr(record | {"related": {"also_bought": [f"B{n}" for n in others(5, rows)]}})


Line = Callable[[int, int], str]
FORMATS: dict[str, list[Line]] = {
    "read_aminer": [paper],
    "read_wikidata5m": [
        lambda row, rows: "Q{}\tP1\tQ{}".format(*others(2, rows)),
        lambda row, rows: f"Q{row}\t{text(row, 6)}",
    ],
    "read_graphformers": [pair],
    "read_amazon": [review, product],
}


def measure(reader: str, paths: list[Path]) -> dict[str, str]:
    started = time.perf_counter()
    graph = getattr(ot, reader)(*paths)
    return {
        "Reader": reader,
        "Files (MB)": f"{sum(path.stat().st_size for path in paths) / 1e6:,.0f}",
        "Nodes": f"{graph.num_nodes:,}",
        "Edges": f"{graph.num_edges // 2:,}",
        "Seconds": f"{time.perf_counter() - started:.0f}",
        "Peak (GB)": f"{peak_gigabytes():.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="in each file")
    records, rows = parser.parse_args().records, []
    random.seed(0)
    for reader, lines in FORMATS.items():
        with TemporaryDirectory() as folder:
            paths = [Path(folder, str(number)) for number in range(len(lines))]
            for path, line in zip(paths, lines, strict=True):
                with path.open("w", encoding="utf-8") as file:
                    file.writelines(f"{line(row, records)}\n" for row in range(records))
            rows.append(isolated(measure, reader, paths))
    print(tabulate(rows, "keys", "pipe", disable_numparse=True))


if __name__ == "__main__":
    main()
