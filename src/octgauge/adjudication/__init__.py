"""`review`: reviewers' decisions, their agreement and the final table."""
