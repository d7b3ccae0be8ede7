- id: route
  input: My bill is wrong
  tags: [json]
  checks:
    - type: any_of
      extract: /team
      checks: [{ type: exact, value: billing }, { type: starts_with, value: finance }]
- id: total
  input: What do I owe?
  minPassRate: 0.5
  checks: [{ type: number, value: 1250, extract: number }]
