"""Reading spreadsheets, declaring table schemas and writing CSV."""
