"""Turns a pasted bug report into cases."""
