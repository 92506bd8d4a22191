"""Protocols, metrics and paired tests."""
