"""Generated scans and simulated degradations, for the demo, training and the crash test."""
