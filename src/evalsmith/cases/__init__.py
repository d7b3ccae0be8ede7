"""What agent cases and prompt cases share: the case, its trials, its outcome and the summary."""
