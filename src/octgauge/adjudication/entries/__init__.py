"""What reviewers have said: parsing their files, attributing and merging the rows, and storing them."""
