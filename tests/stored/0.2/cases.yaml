- id: refund
  input: Refund my order
  tags: [billing]
  expected:
    - tool: [find_order, search_orders]
    - { tool: get_policy, optional: true }
    - tool: refund
      succeeded: true
      args:
        order: { type: from_result, tool: find_order, path: /order }
        currency: { type: exact, value: USD, optional: true }
  before: [[find_order, refund]]
  extraArgs: forbid
  checks: [{ type: contains, value: Refunded }]
  maxCost: 0.01
- id: thrifty
  input: Refund it cheaply
  checks: [{ type: starts_with, value: Refunded }]
  maxTokens: 500
- id: crash
  input: Crash
  expected: [{ tool: find_order }]
  knownFailure: Unknown orders are not handled.
  metadata: { owner: support }
