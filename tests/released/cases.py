"""Every case, in the order in which they run."""

from tests.released import lifecycle, public, refusals, scoring, training


def all_cases(public_data=None):
    cases = [*training.cases(), *scoring.cases(), *refusals.cases(), *lifecycle.cases()]
    cases += public.cases(public_data) if public_data else []
    assert len({case.name for case in cases}) == len(cases), "two cases share a name"
    return cases
