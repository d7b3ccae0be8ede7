"""Scores by query or case, held as columns and read as rows, and how they are resampled."""

from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Annotated, Any, overload

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import core_schema

from evalsmith import limits
from evalsmith.base import WHOLE, Input, Result, Score, optional
from evalsmith.base.results import FLOAT_NOISE, Interval
from evalsmith.base.shortening import Summaries

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Bootstrap(Input):
    samples: Annotated[int, WHOLE] = Field(
        1000, ge=100, le=limits.BOOTSTRAP_SAMPLES, description="How many resamples to draw."
    )
    seed: Annotated[int, WHOLE] = Field(
        42, description="The same seed gives the same intervals and p-values."
    )
    confidence: float = Field(0.95, gt=0.5, lt=1, description="The intervals' confidence level.")

    @property
    def level(self) -> str:
        return f"{self.confidence * 100:.10g}%"

    def resamples(self, queries: int) -> bool:
        """Whether a mean's interval is a bootstrap's. On many queries the normal one is as good."""
        return queries <= 2000 and queries * self.samples <= 50_000_000


def main_metrics(share: float) -> Summaries:
    """Marks scores by metric, of which a short result keeps those that matter most."""
    return Summaries(share=share, ranking=lambda result: result.metric_rank())


class QueryScores(Result):
    query_id: str
    text: str | None = optional()
    metrics: Annotated[dict[str, Score], main_metrics(0.03)]


class QueryTable(Sequence[QueryScores]):
    """Half a million queries stay three columns; a row object is made only when asked for."""

    def __init__(
        self,
        ids: list[str],
        scores: "dict[str, NDArray[np.float64]]",
        texts: dict[str, str] | None = None,
    ) -> None:
        self.ids = ids
        self.scores = scores
        self.texts = texts or {}

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> QueryScores: ...
    @overload
    def __getitem__(self, index: slice) -> "QueryTable": ...
    def __getitem__(self, index: int | slice) -> "QueryScores | QueryTable":
        if isinstance(index, slice):
            return self.take(range(len(self))[index])
        query = self.ids[index]
        metrics = {name: float(column[index]) for name, column in self.scores.items()}
        return QueryScores(query_id=query, text=self.texts.get(query), metrics=metrics)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, QueryTable):
            return isinstance(other, Sequence) and list(self) == list(other)
        # By their bytes, so that a score that is absent from both is equal too.
        mine, theirs = ({n: c.tobytes() for n, c in t.scores.items()} for t in (self, other))
        return self.ids == other.ids and mine == theirs and self._own_texts() == other._own_texts()

    def _own_texts(self) -> list[str | None]:
        return list(map(self.texts.get, self.ids))

    def __repr__(self) -> str:
        return f"<{len(self)} queries x {len(self.scores)} metrics>"

    def take(self, positions: Sequence[int]) -> "QueryTable":
        rows = list(positions)
        scores = {name: column[rows] for name, column in self.scores.items()}
        return QueryTable([self.ids[row] for row in rows], scores, self.texts)

    def worst(self, most: int, metric: str | None = None) -> list[int]:
        """Positions of the lowest scores on `metric`, lowest first; by default, on all together."""
        if not self.scores:
            return list(range(min(most, len(self))))
        columns = [self.scores[metric]] if metric else list(self.scores.values())
        total = sum(columns[1:], columns[0])
        return list(map(int, total.argsort(kind="stable")[:most]))

    def intervals(self, metrics: Iterable[str], settings: Bootstrap) -> dict[str, Interval] | None:
        """The interval of each metric's mean. One query has none."""
        import numpy as np

        from evalsmith.stats.bootstrap import percentile_interval, resampled_means

        if len(self) < 2:
            return None
        columns = {metric: self.scores[metric] for metric in metrics}
        if settings.resamples(len(self)):
            means = resampled_means(np.stack([*columns.values()]), settings.samples, settings.seed)
            ends = [percentile_interval(row, settings.confidence) for row in means]
        else:
            reach = NormalDist().inv_cdf((1 + settings.confidence) / 2) / len(self) ** 0.5
            spreads = [(column.mean(), reach * column.std()) for column in columns.values()]
            ends = [(max(mean - spread, 0), mean + spread) for mean, spread in spreads]
        return {
            metric: Interval(mean=column.mean(), low=low, high=min(high, max(column.max(), 1)))
            for (metric, column), (low, high) in zip(columns.items(), ends, strict=True)
        }

    def rounded(self, metric: str) -> "NDArray[np.float64]":
        """`round_score` over a whole column."""
        import numpy as np

        column = self.scores[metric]
        rounded = np.floor((column + FLOAT_NOISE) * 10_000 + 0.5) / 10_000
        return np.where(column < 1 - FLOAT_NOISE, np.minimum(rounded, 0.9999), rounded)

    def rows(self, *, rounded: bool = True) -> list[dict[str, Any]]:
        """The rows as they stand in JSON."""
        names = list(self.scores)
        columns = [(self.rounded(name) if rounded else self.scores[name]) for name in names]
        values = zip(*(column.tolist() for column in columns), strict=True)
        return [
            {"queryId": query, "text": self.texts[query], "metrics": metrics}
            if query in self.texts
            else {"queryId": query, "metrics": metrics}
            for query, metrics in zip(
                self.ids, (dict(zip(names, row, strict=True)) for row in values), strict=True
            )
        ]

    @classmethod
    def from_rows(cls, rows: list[QueryScores]) -> "QueryTable":
        import numpy as np

        names = rows[0].metrics.keys() if rows else {}.keys()
        if any(not row.metrics or row.metrics.keys() != names for row in rows):
            raise ValueError("every query should have the same metrics.")
        scores = {name: np.array([row.metrics[name] for row in rows]) for name in names}
        texts = {row.query_id: row.text for row in rows if row.text is not None}
        return cls([row.query_id for row in rows], scores, texts)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, _source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            lambda value, rows: value if isinstance(value, cls) else cls.from_rows(rows(value)),
            handler.generate_schema(list[QueryScores]),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda table, info: table.rows(rounded=info.mode_is_json()), info_arg=True
            ),
        )
