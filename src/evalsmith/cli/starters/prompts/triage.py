"""A stand-in for your model call. Replace it, or point `record` in evalsmith.yaml at your own."""

import json

TEAMS = {
    "billing": ("invoice", "charged", "refund"),
    "account": ("password", "sign in"),
    "engineering": ("error", "crash", "down"),
}
URGENT = ("down", "twice", "urgent")


def classify(ticket: str) -> str:
    """The model's text. A provider's whole response will do too."""
    text = ticket.lower()
    teams = [team for team, signs in TEAMS.items() if any(sign in text for sign in signs)]
    is_urgent = any(sign in text for sign in URGENT)
    return json.dumps({"team": teams[0] if teams else "support", "urgent": is_urgent})
