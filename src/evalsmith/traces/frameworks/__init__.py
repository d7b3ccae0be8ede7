"""What each agent framework returns or saves. None of them is imported."""
