# Each question quotes the words that answer it, so the labels outlive any change of chunking.
# `evalsmith labels check labels.yaml docs` checks that each quote is still in the documents.
- id: refund-window
  query: How long do I have to ask for a refund?
  evidence: [ask for a refund within 30 days of a payment]
  checks: [{ type: contains, value: 30 days }]
  tags: [billing]
- id: failed-payment
  query: What happens when my payment fails?
  evidence: [we try the card again after three days, pause the account after ten]
  tags: [billing]
- id: invoice-day
  query: When are invoices sent?
  evidence: [on the first day of each month]
  tags: [billing]
- id: reset-password
  query: How do I reset my password?
  evidence: [choose "Forgot password" on the sign-in page]
  tags: [account]
- id: invite
  query: Who can invite teammates?
  evidence: [Only an owner can invite teammates]
  tags: [account]
- id: deleted-data
  query: Do you keep my data after I delete my account?
  evidence: [we keep backups of your data for 90 days]
  tags: [account]
- id: export-formats
  query: Can I export a report to a spreadsheet?
  evidence: [exported as CSV or PDF]
  tags: [exports]
- id: export-limit
  query: Why does my export stop at 50,000 rows?
  evidence: ["An export holds at most 50,000 rows"]
  checks: [{ type: contains, value: "50,000" }]
  tags: [exports]
- id: phone-support
  query: Is there a phone line for support?
  evidence: [] # the documents do not say, so the answer must abstain
