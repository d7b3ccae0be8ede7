- id: Refund A-17
  input: Refund order A-17
  tags: [billing]
  expected: [{ tool: refund, args: { order: A-17 } }]
  checks: [{ type: rubric, value: It apologises. }]
  maxCost: 0.01
- id: conversation
  turns:
    - { input: Hello, expected: [] }
    - input: Refund order B-42
      expected: [{ tool: refund, args: { order: B-42 } }]
      checks: [{ type: contains, value: B-42 }]
- id: crash
  input: Refund order Z-0
  expected: [{ tool: refund }]
  knownFailure: Unknown orders are not handled.
