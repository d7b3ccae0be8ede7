name: stored
retrieval:
  qrels: labels.jsonl
  run: recorded/run.jsonl
  baseline: { path: main.json, orderBy: distance }
  k: [1, 3]
  metrics: [evidence_iou@100c, evidence_complete@3]
  record: { python: "system:retrieve", sources: [system.py, docs/] }
compare:
  metric: evidence_recall@100c
  k: [1]
  configs:
    - { name: main, run: main.json }
    - { name: small, run: recorded/small.jsonl, record: { args: { size: 30 } } }
agent:
  trace: trace.json
  expected: expected.json
  cases: cases.yaml
  traces: recorded/traces.jsonl
  baseline: main-traces.jsonl
  order: in_order
  forbiddenTools: [delete_*]
  maxDrop: { pass^2: 0.1 }
  record: { python: "system:act", sources: [system.py], trials: 2, timeoutSeconds: 30 }
prompts:
  golden: golden.yaml
  baseline: before.jsonl
  candidate: recorded/outputs.jsonl
  maxSeconds: 60
  record: { python: "system:answer", trials: 2 }
maxDrop:
  evidence_recall@3: 0.05
  prompt_pass_rate[json]: 0
gates:
  evidence_recall@3[returns]: 0.9
  agent_pass_rate[billing]: 1
