- id: q1
  query: For how many days are returns accepted?
  tags: [returns]
  evidence: [{ anyOf: [Returns are accepted for thirty days, thirty days after delivery] }]
  checks: [{ type: equivalent, value: Returns are accepted for 30 days. }]
- id: q2
  query: How do I reset the controller
  evidence: [{ quote: Hold the button for ten seconds to reset it., doc: setup }]
- id: q3
  query: Is there an app?
  evidence: []
- id: q4
  query: Which Wi-Fi works?
  evidence: [The controller joins 2.4 GHz networks only.]
  knownFailure: The documents never say Wi-Fi.
