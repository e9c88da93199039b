"""The tables, text and figure that `review` derives from a study."""
