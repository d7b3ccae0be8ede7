"""What a recording should hold, and how the one on disk differs from that."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalsmith.store.options import RecordOptions
from evalsmith.store.rows import FORMAT_VERSION, Contents, Row, Stamp, hash_value
from evalsmith.store.source_hashes import SourceHashes
from evalsmith.text import count, sample


@dataclass(frozen=True)
class Wanted:
    """`inputs` go by the id of their query or case."""

    options: RecordOptions
    inputs: Mapping[str, Any]
    sources: SourceHashes | None

    @cached_property
    def input_hashes(self) -> dict[str, str]:
        return {row_id: hash_value(value) for row_id, value in self.inputs.items()}

    @cached_property
    def target(self) -> str:
        return hash_value(self.options.target())

    def stamp(self, row_id: str, trial: int) -> Stamp:
        sources = self.sources.whole if self.sources else None
        return Stamp(FORMAT_VERSION, trial, self.input_hashes[row_id], self.target, sources)

    def takes(self, row: Row) -> bool:
        """Whether `row` is a trial that would be asked for now."""
        stamp = row.stamp
        return (
            stamp.input == self.input_hashes.get(row.id)
            and 1 <= stamp.trial <= self.options.trials
            and stamp.target == self.target
            and (not self.sources or stamp.sources == self.sources.whole)
        )


def staleness(contents: Contents, wanted: Wanted) -> list[str]:
    """Each way in which a recording is not whole, or not of today's system and inputs."""
    rows = [row for row in contents.rows if row.id in wanted.inputs]
    return [
        *_damage(contents),
        *(_system_changes(contents.rows, wanted) if wanted.sources else _mixture(rows)),
        *_trial_faults(rows, wanted),
    ]


def _damage(contents: Contents) -> Iterator[str]:
    if lines := contents.damaged:
        others = f" (and {count(len(lines) - 1, 'other')})" if lines[1:] else ""
        yield f"line {lines[0]:,}{others} is not as it was recorded"


def _mixture(rows: list[Row]) -> Iterator[str]:
    if len({(row.stamp.batch, row.stamp.sources) for row in rows}) > 1:
        yield "its rows come from more than one recording"


def _system_changes(rows: list[Row], wanted: Wanted) -> Iterator[str]:
    assert wanted.sources
    if any(row.stamp.target != wanted.target for row in rows):
        yield "the target changed"
    outdated = [row for row in rows if row.stamp.sources != wanted.sources.whole]
    if not outdated:
        return
    then, now = next((r.stamp.files for r in outdated if r.stamp.files), None), wanted.sources.parts
    if len(outdated) < len(rows):
        yield f"{sample({row.id: None for row in outdated})} came from other sources than the rest"
    elif then is None or then == now:
        yield "the sources changed" if rows[0].stamp.sources else "it was made without `sources`"
    else:
        changes = {
            "changed": [name for name in now if then.get(name, now[name]) != now[name]],
            "added": [name for name in now if name not in then],
            "removed": [name for name in then if name not in now],
        }
        for change, names in changes.items():
            verb = "" if change == "changed" else "was " if len(names) == 1 else "were "
            yield from [f"{sample(names, 5)} {verb}{change}"] if names else ()


def _trial_faults(rows: list[Row], wanted: Wanted) -> Iterator[str]:
    hashes, trials = wanted.input_hashes, defaultdict(list)
    for row in rows:
        trials[row.id].append(row.stamp.trial)
    if changed := {row.id: None for row in rows if row.stamp.input != hashes[row.id]}:
        yield f"the input of {sample(changed)} changed"
    if absent := [row_id for row_id in hashes if row_id not in trials]:
        yield f"it has no row for {sample(absent)}"
    whole = list(range(1, wanted.options.trials + 1))
    uneven = {row_id: found for row_id, found in trials.items() if sorted(found) != whole}
    if twice := [row_id for row_id, found in uneven.items() if max(Counter(found).values()) > 1]:
        yield f"it has a trial of {sample(twice)} twice"
    elif uneven:
        yield f"it does not have {count(len(whole), 'trial')} of {sample(uneven)}"
