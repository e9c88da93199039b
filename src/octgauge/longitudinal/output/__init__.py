"""The tables and the page that `compare-visits` writes."""
