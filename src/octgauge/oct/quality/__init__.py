"""Expected errors, verdicts and reasons of structural scans."""
