"""Record a service's replies in full, or compare them with a recording.

    python -m tests.released record before.json --checkout ../main
    python -m tests.released compare before.json -k libsvm

This is the check for a change that should alter nothing: wording, the solver's path and new fields
all count. With ODDSMITH_TEST_DATA it also covers the public datasets, so keep such a recording out
of the repository. `promises.py` writes the compact form that the tests read.
"""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

from tests.released.cases import all_cases
from tests.released.compare import FULL, load, save
from tests.released.service import CHECKOUT, public_data, running


def _arguments():
    parser = argparse.ArgumentParser(
        "python -m tests.released",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("recording", type=Path)
    parser.add_argument("-k", default="", help="only cases whose names hold this regex")
    parser.add_argument("--checkout", type=Path, default=CHECKOUT, help="whose service to run")
    parser.add_argument("--tolerance", type=float, default=FULL.relative, help="relative")
    parser.add_argument("--show", type=int, default=3, help="differences to print for each case")
    return parser.parse_args()


def record(args, cases, service):
    """With `-k`, the other cases keep their replies."""
    replies = load(args.recording) if args.k and args.recording.exists() else {}
    for case in cases:
        replies[case.name] = case.reply(service)
    save(args.recording, replies)
    print(f"Recorded {len(cases)} cases from {args.checkout}.")
    return 0


def compare(args, cases, service):
    recorded, changed = load(args.recording), 0
    comparison = replace(FULL, relative=args.tolerance, absolute=args.tolerance / 1000)
    for case in cases:
        try:
            found = list(comparison.differences(recorded.get(case.name), case.reply(service)))
        except Exception as error:
            found = [f"could not run: {error!r}"[:300]]
        if found:
            changed += 1
            print(f"{case.name} ({len(found)})", *found[: args.show], sep="\n    ", flush=True)
    unread = not public_data() and any(
        name.startswith("public/") and re.search(args.k, name) for name in recorded
    )
    if unread:
        print("The recorded cases on public datasets did not run: set ODDSMITH_TEST_DATA.")
    print(f"{changed} of {len(cases)} cases differ in {args.checkout}.")
    return int(bool(changed or unread))


def main():
    args = _arguments()
    cases = [case for case in all_cases(public_data()) if re.search(args.k, case.name)]
    if not cases:
        return f"No case matches {args.k!r}."
    with running(args.checkout) as service:
        return (record if args.action == "record" else compare)(args, cases, service)


if __name__ == "__main__":
    sys.exit(main())
