"""ragas' recall without a model. It compares whole strings, so its answer is not ours."""

import asyncio
import json
import warnings
from pathlib import Path

warnings.simplefilter("ignore")


def rows(name):
    with Path(name).open() as lines:
        yield from map(json.loads, lines)


async def main():
    from ragas import SingleTurnSample
    from ragas.metrics import NonLLMContextRecall

    metric, scores = NonLLMContextRecall(), []
    for label, row in zip(rows("labels.jsonl"), rows("run.jsonl"), strict=True):
        passages = [hit["text"] for hit in row["hits"]]
        sample = SingleTurnSample(retrieved_contexts=passages, reference_contexts=label["evidence"])
        scores.append(await metric.single_turn_ascore(sample))
    print(json.dumps({"context recall": sum(scores) / len(scores)}))


asyncio.run(main())
