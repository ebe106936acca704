"""Runs programs on the targets that need Python."""
