"""Write the fixtures of a release's promises: `python -m tests.released.promises CHECKOUT`.

CHECKOUT is a checkout of that release. Never write its fixtures from later code. A store that
exists is left as it is: for a new layout, add another.
"""

import sys

from tests.released import saved_store
from tests.released.cases import all_cases
from tests.released.compare import load, save
from tests.released.service import FIXTURES, running
from tests.released.surface import surface

REPLIES, SURFACE = FIXTURES / "release-1-replies.json", FIXTURES / "release-1-surface.json"
STORE = FIXTURES / "store-2"
STORE_IDS, STORE_REPLIES = FIXTURES / "store-2-ids.json", FIXTURES / "store-2-replies.json"
CASES = [case for case in all_cases() if case.compact]


def main(checkout):
    with running(checkout) as service:
        save(REPLIES, {case.name: case.promise(service) for case in CASES})
        save(SURFACE, surface(service))
    if not STORE.exists():
        save(STORE_IDS, saved_store.write(checkout, STORE))
    with running(checkout, STORE) as service:
        save(STORE_REPLIES, saved_store.replies(service, load(STORE_IDS)))


if __name__ == "__main__":
    main(*sys.argv[1:])
