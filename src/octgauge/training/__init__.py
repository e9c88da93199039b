"""The recipes that make models. The only package that imports torch."""
