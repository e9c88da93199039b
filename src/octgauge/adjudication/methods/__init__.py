"""The methods paragraph: a module for each part of it."""
