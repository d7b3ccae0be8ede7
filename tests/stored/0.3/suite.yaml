name: stored
judge: { model: scripted }
retrieval:
  qrels: labels.yaml
  run: recorded/run
  corpus: docs
  k: [1, 3]
  maxSeconds: 60
  record: { python: "system:ask", sources: [system.py, docs/] }
answers:
  checks: [{ type: citations }, { type: grounded, name: grounded }]
  abstains: [{ type: contains, value: don't know }]
compare:
  of: prompts
  matrix: { tone: [plain, loud] }
agent:
  trace: trace.json
  expected: expected.json
  cases: cases.yaml
  traces: recorded/traces
  forbiddenTools: [delete_*]
  record:
    python: "agent:run"
    reset: "agent:reset"
    sources: [agent.py]
    trials: 2
    replay: true
    prices: { small: { input: 0.5, output: 2 } }
prompts:
  golden: golden.yaml
  baseline: before.jsonl
  candidate: recorded/outputs.jsonl
  checks:
    - { type: python, function: "graders:brevity", min: 0.5, name: brief, examples: examples.csv }
  record: { python: "system:answer", sources: [system.py], trials: 2 }
maxDrop:
  prompt_pass_rate[json]: 0
gates:
  evidence_recall@3[returns]: 0.9
  answer_pass_rate: 0.9
  agent_pass_rate[billing]: 1
