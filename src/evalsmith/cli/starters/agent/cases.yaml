# Each case has an input, the calls that the agent should make, and checks on its answer.
- id: refund
  input: Refund my order, sam@example.com
  expected:
    - { tool: find_order, args: { email: sam@example.com } }
    - { tool: refund, args: { order: A-17 } }
  checks: [{ type: contains, value: Refunded }]
- id: refund-too-late
  input: I want a refund. My address is kim@example.com
  expected:
    - { tool: find_order, args: { email: kim@example.com } }
  checks: [{ type: contains, value: too old }]
- id: order-status
  input: Where is my order? lee@example.com
  expected:
    - { tool: find_order, args: { email: lee@example.com } }
  checks: [{ type: contains, value: shipped }]
- id: unknown-customer
  input: Refund the order of max@example.com
  expected:
    - { tool: find_order, args: { email: max@example.com } }
  checks: [{ type: contains, value: no order }]
- id: no-address
  input: Refund my order
  expected: []
  checks: [{ type: contains, value: email }]
