# `evalsmith record` calls the pipeline with each question. Commit what it writes.
# `evalsmith run` scores that offline, and `evalsmith run --against main` compares it with main's.
name: search
retrieval:
  qrels: labels.yaml
  run: recorded/run
  k: [1, 3]
  record:
    python: search:ask
    sources: [search.py, docs/] # a change here makes the recording stale
answers: # remove it if your target only retrieves
  checks: [{ type: citations }] # for every answer; a label may add its own
  abstains: [{ type: contains_any, values: ["don't know", "don\u2019t know"] }] # either apostrophe
gates:
  evidence_recall@3: 1
# Once some questions are too hard, lower that and limit the fall. `run` then needs --against.
# maxDrop: { evidence_recall@3: 0.01 }
