"""Tests on text and JSON: the checks on an answer, and what argument matchers share with them."""
