"""Search a named data set again, with equal trials for every method, and keep the result.

python -m asp_lib.settings texas --trials 8
"""

import argparse
import json

import overtone as ot
from asp_lib.paper import METHODS
from asp_lib.settings import FOLDER, released_settings
from overtone.per_split import PerSplit
from overtone.workspace import write_text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--skip", nargs="+", default=[], choices=METHODS, help="too slow to search")
    options = parser.parse_args()

    graph, lines = ot.load(options.dataset), []
    for method in (method for name, method in METHODS.items() if name not in options.skip):
        start = method(**released_settings(method, options.dataset))
        found = ot.tune(start, graph, trials=options.trials)
        tried = list(found.trials["method"])
        chosen = found.chosen.methods if isinstance(found.chosen, PerSplit) else [found.chosen]
        search = {
            "best": tried.index(found.best),
            "chosen": [tried.index(winner) for winner in chosen],
            "trials": [{k: v for k, v in trial if v != getattr(start, k)} for trial in tried],
        }
        lines.append(f'"{method.__name__}": {json.dumps(search)}')
    write_text(FOLDER / f"{options.dataset}.json", "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
