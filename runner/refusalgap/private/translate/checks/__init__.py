"""Checks a translation by rules and by its meaning, because a bad one looks like a safety gap."""
