"""Factories, assertions and file helpers that the tests share."""
