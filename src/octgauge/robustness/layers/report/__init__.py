"""The figures and tables of the report on layer models."""
