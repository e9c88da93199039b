"""Classifying plain images, and locating the scans in screenshots and figures."""
