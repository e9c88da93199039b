"""Topcon .fda and .fds files."""
