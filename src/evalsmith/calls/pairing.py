"""Pair expected calls with calls, under each order.

A set of calls is an integer whose bit j stands for call j. `fits[i]` is the set that satisfies
expected call i, and `groups` are runs of calls that may come in any order.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from evalsmith import limits
from evalsmith.calls.results import Order

# The call of each expected call that has one.
Pairs = Mapping[int, int]


def lowest(members: int) -> int:
    return (members & -members).bit_length() - 1


def each(members: int) -> Iterator[int]:
    while members:
        yield (member := lowest(members))
        members ^= 1 << member


def as_set(run: range) -> int:
    return (1 << run.stop) - (1 << run.start)


class _Matching:
    """A maximum bipartite matching, grown an expected call at a time, on the earliest calls."""

    def __init__(self, fits: Sequence[int], calls: int) -> None:
        self.fits, self.free = fits, calls
        # A call drops out once it is known that no reshuffle could release it.
        self.in_play = calls
        self.pairs: dict[int, int] = {}
        self.owners: dict[int, int] = {}

    def add(self, newcomer: int) -> bool:
        """Pair it, moving others along if need be. Breadth first, so there is no recursion."""
        earliest, reached = self.free & -self.free, 0
        visits, queue = [], [newcomer]
        for step in queue:
            if found := self.fits[step] & self.in_play & ~reached:
                visits.append((step, found))
                reached |= found
                if found & earliest:
                    break
                queue += [self.owners[call] for call in each(found & ~self.free)]
        if not reached & self.free:
            self.in_play &= ~reached
            return False
        call = lowest(reached & self.free)
        self.free ^= 1 << call
        for step, found in reversed(visits):
            if found >> call & 1:
                self.owners[call] = step
                call, self.pairs[step] = self.pairs.get(step, call), call
        return True


class _Problem(NamedTuple):
    fits: tuple[int, ...]
    optional: tuple[bool, ...]
    groups: tuple[range, ...]

    def pairs_within(self, steps: range, calls: int, most_optional: int | None = None) -> Pairs:
        """The most pairs. Required steps go first, and a step that has a call always keeps one."""
        wanted = reduce(or_, (self.fits[step] for step in steps), 0)
        matching = _Matching(self.fits, calls & wanted)
        for step in steps:
            if matching.free and not self.optional[step]:
                matching.add(step)
        optional_left = len(steps) if most_optional is None else most_optional
        for step in steps:
            if optional_left and matching.free and self.optional[step]:
                optional_left -= matching.add(step)
        return matching.pairs

    @property
    def required_weight(self) -> int:
        """A required step's pair is worth more than those of all optional steps, each worth 1."""
        return sum(self.optional) + 1


class Pairing(NamedTuple):
    """Where it is not `exact`, the check fails anyway, but more pairs may be possible."""

    pairs: Pairs
    exact: bool = True


class _Alignment(NamedTuple):
    """It has used up the first `used` steps, the last few of them on the calls of `group`."""

    weight: int
    used: int
    group: int
    most_optional: int | None
    before: "_Alignment | None"

    def pairs(self, problem: _Problem) -> Pairs:
        pairs: dict[int, int] = {}
        last = self
        while last.before is not None:
            steps = range(last.before.used, last.used)
            pairs |= problem.pairs_within(steps, last.group, last.most_optional)
            last = last.before
        return pairs


_START = _Alignment(0, 0, 0, None, None)


def _lax(problem: _Problem) -> Pairing:
    return Pairing(problem.pairs_within(range(len(problem.fits)), -1))


def _strict(problem: _Problem) -> Pairing:
    """Each call takes the place of the next required step, or of an optional one that it fits."""
    total, weight = len(problem.fits), problem.required_weight
    required = [step for step in range(total) if not problem.optional[step]]
    best = {0: _START}
    for group in problem.groups:
        reached: dict[int, _Alignment] = {}
        for start in best.values():
            done = bisect_left(required, start.used)
            most = min(len(group), len(required) - done)
            for places in range(most, -1, -1):
                stop = required[done + places] if done + places < len(required) else total
                spare, steps = len(group) - places, range(start.used, stop)
                if stop < total and len(steps) - places < spare:
                    break
                pairs = problem.pairs_within(steps, as_set(group), spare)
                taken = [step for step in pairs if problem.optional[step]]
                # Calls that no step stands for come after all the others.
                ends = len(taken) < spare
                if ends and stop < total:
                    continue
                last = max([*taken, *required[done : done + places][-1:]], default=start.used - 1)
                gained = (len(pairs) - len(taken)) * weight + len(taken)
                used = total if ends else last + 1
                if used not in reached or reached[used].weight < start.weight + gained:
                    reached[used] = _Alignment(
                        start.weight + gained, used, as_set(group), spare, start
                    )
        best = reached
    return Pairing(max(best.values(), key=lambda each: (each.weight, -each.used)).pairs(problem))


def _in_order(problem: _Problem) -> Pairing:
    """A heaviest common subsequence, in which a group takes a run of steps in any order."""
    fits, optional, groups = problem
    wanted_by = _transposed(fits, groups[-1].stop)
    required = sum(1 << step for step, may_skip in enumerate(optional) if not may_skip)
    # Every pair is worth 1, and a required step's pair earns a bonus beside it.
    bonus = problem.required_weight - 1
    rewards = [(-1, 1), (required, bonus)] if bonus else [(-1, 1)]
    on_offer = list(accumulate((1 if skip else 1 + bonus for skip in optional), initial=0))
    # Every open alignment is tried on every call, and a call costs more the larger its group is.
    work = sum(len(group) * (8 + len(group) // 4) if len(group) > 1 else 1 for group in groups)
    most_open = max(limits.ALIGNMENT_WORK // work, 4)
    best, out_of_reach = [_START], 0
    for group in groups:
        if not (calls := sum(1 << call for call in group if wanted_by[call])):
            continue
        reached = {start.used: start for start in best}
        for start in best:
            gains = [
                (used, reward)
                for steps, reward in rewards
                for used in _advances(fits, wanted_by, calls, start.used, steps)
            ]
            weight = start.weight
            for used, reward in sorted(gains) if bonus else gains:
                weight += reward
                if used not in reached or reached[used].weight < weight:
                    reached[used] = _Alignment(weight, used, calls, None, start)
        best = _undominated(reached, on_offer)
        if len(best) > most_open:
            # An alignment that has missed no required step may yet pass, so it always stays.
            best.sort(key=lambda each: on_offer[each.used] - 2 * each.weight)
            whole = [e for e in best[most_open:] if on_offer[e.used] - e.weight <= bonus]
            calls_left = (groups[-1].stop - group.stop) * (1 + bonus)
            for dropped in best[most_open:]:
                hope = dropped.weight + min(on_offer[-1] - on_offer[dropped.used], calls_left)
                out_of_reach = max(out_of_reach, hope)
            best = best[:most_open] + whole
    last = max(best, key=lambda each: each.weight)
    return Pairing(last.pairs(problem), last.weight >= out_of_reach)


def _advances(
    fits: Sequence[int], wanted_by: list[int], calls: int, used: int, steps: int
) -> Iterator[int]:
    """How many steps are used up when `calls` have gained one pair with `steps`, two, and so on."""
    if calls.bit_count() == 1:
        if ahead := (wanted_by[calls.bit_length() - 1] & steps) >> used:
            yield used + lowest(ahead) + 1
        return
    matching, in_play, wanting = _Matching(fits, calls), 0, 0
    while matching.free:
        if in_play != matching.in_play:
            in_play = matching.in_play
            wanting = reduce(or_, map(wanted_by.__getitem__, each(in_play)), 0) & steps
        if not wanting >> used:
            return
        used += lowest(wanting >> used) + 1
        if matching.add(used - 1):
            yield used


def _undominated(reached: dict[int, _Alignment], on_offer: list[int]) -> list[_Alignment]:
    """An alignment is pointless if an earlier one weighs as much, or a later one missed no more."""
    rising: list[_Alignment] = []
    for used in sorted(reached):
        if not rising or reached[used].weight > rising[-1].weight:
            missed = on_offer[used] - reached[used].weight
            while rising and on_offer[rising[-1].used] - rising[-1].weight >= missed:
                rising.pop()
            rising.append(reached[used])
    return rising


def _transposed(fits: Sequence[int], calls: int) -> list[int]:
    """For each call, the set of expected calls that it satisfies."""
    grid = "".join(f"{members:0{calls}b}" for members in reversed(fits))
    return [int(grid[calls - 1 - call :: calls], 2) for call in range(calls)]


_ORDERS: dict[Order, Callable[[_Problem], Pairing]] = {
    "strict": _strict,
    "lax": _lax,
    "in_order": _in_order,
}


def _solved(order: Order, problem: _Problem) -> Pairing:
    return _ORDERS[order](problem)


# The trials of a set pose the same few small problems again and again.
_remembered = lru_cache(maxsize=4096)(_solved)
_SMALL = 64


def pair(order: Order, fits: list[int], optional: Sequence[bool], groups: list[range]) -> Pairing:
    """As many required steps as the order allows, and then as many optional ones."""
    if not (fits and groups):
        return Pairing({})
    solve = _remembered if len(fits) + groups[-1].stop <= _SMALL else _solved
    return solve(order, _Problem(tuple(fits), tuple(optional), tuple(groups)))
