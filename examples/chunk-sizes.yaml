# Which chunk size is better? The labels quote their evidence, so they fit every chunking.
name: sprigwell-chunk-sizes

compare:
  qrels: datasets/rag/evidence.jsonl
  # Each config gets the same room in the prompt. These articles are short, so it is small.
  metric: evidence_recall@500c
  configs:
    - { name: size-50, run: datasets/rag/runs/chunks-50.json }
    - { name: size-150, run: datasets/rag/runs/chunks-150.json }
    - { name: size-300, run: datasets/rag/runs/chunks-300.json }
