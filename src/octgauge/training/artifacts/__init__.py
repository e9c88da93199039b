"""The recipe of the angiography artifact grader."""
