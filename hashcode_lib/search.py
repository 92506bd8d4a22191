"""Search the quick preset again on dblp's validation edges, and keep every trial.

python -m hashcode_lib.search GraphFormers HashCode --trials 8
"""

import argparse
import json

import hashcode_lib
import overtone as ot
from hashcode_lib.method import SEARCH_FILE
from hashcode_lib.paper import METHODS
from overtone.workspace import write_text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+", choices=[c.__name__ for c in METHODS.values()])
    parser.add_argument("--trials", type=int, default=4)
    options = parser.parse_args()

    graph = ot.load("dblp")
    for name in options.methods:
        method, searches = getattr(hashcode_lib, name), json.loads(SEARCH_FILE.read_bytes())
        parents = method.__mro__[1:]  # HashCode starts from GraphFormers' best.
        inherited: dict = next((c.best_trial() for c in parents if c.__name__ in searches), {})
        start = method(**method.untuned_settings("quick") | inherited)
        trials = ot.tune(start, graph, trials=options.trials, task="link").trials
        searches[name] = [
            {
                "validation": round(trial.validation, 5),
                "settings": trial.method.model_dump(include={*inherited, *method.space}),
            }
            for trial in trials.dropna().itertuples()
        ]
        lines = [
            f'"{key}": [\n  ' + ",\n  ".join(map(json.dumps, rows)) + "\n]"
            for key, rows in sorted(searches.items())
        ]
        write_text(SEARCH_FILE, "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
