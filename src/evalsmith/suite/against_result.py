"""How a run stands to the commit that its baselines were taken from."""

from typing import Annotated, Literal

from pydantic import Field

from evalsmith.base import Result, optional
from evalsmith.base.shortening import Rows, Summaries
from evalsmith.text import sample


class Removal(Result):
    """One way in which the suite asks less than it did. It never changes the verdict."""

    section: str = Field(description="The section's key in the suite file, or `suite`.")
    what: str
    ids: Annotated[list[str], Rows()] = Field(
        [], description="The cases or queries, if it is about any."
    )
    count: int | None = optional("How many ids there are in all.")

    def __str__(self) -> str:
        if not self.ids:
            return f"{self.section}: {self.what}"
        shown = self.ids[:5]
        rest = (self.count or 0) - len(shown)
        more = f" and {rest:,} more" if rest > 0 else ""
        return f"{self.section}: {self.what}: {sample(shown, 5)}{more}"


class Against(Result):
    revision: str
    commit: str = Field(description="The merge base, which the baselines come from.")
    baselines: dict[str, Literal["new", "missing", "identical", "different"]] = Field(
        description="What became of each section's baseline, by its key in the suite file."
    )
    unchecked_limits: list[str] = Field([], description="Drop limits on sections that are new.")
    unmet_limits: dict[str, float] = Field(
        {}, description="Drop limits whose baseline is missing. Each is a failed gate."
    )
    notes: list[str] = Field([], description="What a report says first.")
    removed: Annotated[list[Removal], Summaries(share=0.125)] = Field(
        [], description="What the branch took away."
    )

    def lines(self, most: int) -> list[str]:
        """The removals, as a report lists them."""
        rest = len(self.removed) - most
        return [*map(str, self.removed[:most]), *[f"and {rest:,} more"] * (rest > 0)]
