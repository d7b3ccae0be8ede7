# Each case has an input, and checks that its output must pass.
- id: double-charge
  input: I was charged twice this month.
  checks: [{ type: json_equals, value: { team: billing, urgent: true } }]
- id: invoice-copy
  input: Could you send me a copy of my last invoice?
  checks: [{ type: json_equals, value: { team: billing, urgent: false } }]
- id: lost-password
  input: I forgot my password.
  checks: [{ type: exact, extract: /team, value: account }]
- id: outage
  input: The dashboard is down for our whole company.
  checks: [{ type: json_equals, value: { team: engineering, urgent: true } }]
- id: thanks
  input: Thank you for the quick help yesterday!
  checks: [{ type: json_equals, value: { team: support, urgent: false } }]
