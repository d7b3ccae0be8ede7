# `evalsmith record` runs the agent on each case. Commit what it writes.
# `evalsmith run` checks that offline, and `evalsmith run --against main` compares it with main's.
name: support-agent
agent:
  cases: cases.yaml
  traces: recorded/traces
  forbiddenTools: [delete_*]
  maxSeconds: 60
  failOn: conclusive # against main, only a fall that is more than chance fails the run
  record:
    python: agent:run
    sources: [agent.py] # a change here makes the recording stale
    trials: 5
    # replay: true # once it calls a model: pay only for the requests that a change makes new
