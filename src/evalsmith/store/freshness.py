"""What a recording should hold, and how the stored one differs from that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalsmith.store.options import RecordOptions
from evalsmith.store.recording import Row, Stored, by_case, hash_value
from evalsmith.store.sources import SourceList, Sources
from evalsmith.text import count, sample


@dataclass(frozen=True)
class Wanted:
    """`inputs` go by the id of their query or case."""

    options: RecordOptions
    inputs: Mapping[str, Any]
    sources: Sources

    @cached_property
    def input_hashes(self) -> dict[str, str]:
        return {row_id: hash_value(value) for row_id, value in self.inputs.items()}

    @cached_property
    def target(self) -> str:
        return hash_value(self.options.target())

    def asks_for(self, row: Row) -> bool:
        is_today = row.stamp.input == self.input_hashes.get(row.id)
        return is_today and 1 <= row.stamp.trial <= self.options.trials

    def faults(self, stored: Stored, *, as_baseline: bool = False) -> list[str]:
        """Each way in which a recording is not whole, or not of today's system and inputs."""
        faults = []
        if places := stored.damaged:
            others = f" (and {count(len(places) - 1, 'other')})" if places[1:] else ""
            faults.append(f"{places[0]}{others} is not as it was recorded")
        faults += self.system_changes(stored, as_baseline=as_baseline)
        faults += self._trial_faults(stored.rows)
        if stored.lost_rows and not faults:
            faults.append(f"it has lost {count(stored.lost_rows, 'row')}")
        return faults

    def system_changes(self, stored: Stored, *, as_baseline: bool = False) -> list[str]:
        """Why none of its rows can be trusted. A blend of two recordings serves as a baseline."""
        if stored.is_format_1:
            return list(self._changes_since_format_1(stored.rows))
        if not stored.seals:
            return ["its .evalsmith folder, which says what it was made from, is missing"]
        listed = SourceList.parse(stored.source_list)
        changes = self.sources.changes(listed)
        if all(seal.target != self.target for seal in stored.seals):
            changes.insert(0, "the target changed")
        if stored.has_foreign_rows:
            changes.append("its rows come from more than one recording")
        if changes or {seal[:2] for seal in stored.seals} == {(self.target, listed.hash)}:
            return changes
        if len(stored.seals) == 1:
            return ["its list of sources is not as it was recorded"]
        return [] if as_baseline else ["it is a merge of branches that were never run together"]

    def _changes_since_format_1(self, rows: list[Row]) -> Iterator[str]:
        if not self.options.sources:
            asked = (row.stamp for row in rows if row.id in self.inputs)
            if len({(stamp.batch, stamp.sources) for stamp in asked}) > 1:
                yield "its rows come from more than one recording"
            return
        if any(row.stamp.target != self.target for row in rows):
            yield "the target changed"
        whole = self.sources.hash_for_format_1()
        if outdated := [row.stamp for row in rows if row.stamp.sources != whole]:
            files = next((stamp.files for stamp in outdated if stamp.files), {})
            yield from self.sources.changes_since_format_1(files) or ["the sources changed"]

    def _trial_faults(self, rows: list[Row]) -> Iterator[str]:
        hashes = self.input_hashes
        rows = [row for row in rows if row.id in hashes]
        trials = {i: sorted(row.stamp.trial for row in own) for i, own in by_case(rows).items()}
        if changed := {row.id: None for row in rows if row.stamp.input != hashes[row.id]}:
            yield f"the input of {sample(changed)} changed"
        if absent := [row_id for row_id in hashes if row_id not in trials]:
            yield f"it has no row for {sample(absent)}"
        whole = list(range(1, self.options.trials + 1))
        uneven = {row_id: found for row_id, found in trials.items() if found != whole}
        if twice := [row_id for row_id, found in uneven.items() if len(set(found)) < len(found)]:
            yield f"it has a trial of {sample(twice)} twice"
        elif uneven:
            yield f"it does not have {count(len(whole), 'trial')} of {sample(uneven)}"
