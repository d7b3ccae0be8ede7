# `evalsmith record` asks the model about each case. Commit what it writes.
# `evalsmith run` checks that offline, and `evalsmith run --against main` compares it with main's.
name: ticket-triage
prompts:
  golden: golden.yaml
  candidate: recorded/outputs
  checks: # for every case
    - type: json_schema
      schema: { type: object, required: [team, urgent] }
  record:
    python: triage:classify
    sources: [triage.py] # a change here makes the recording stale
    # replay: true # once it calls a model: pay only for the requests that a change makes new
