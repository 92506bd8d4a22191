"""The methods that ASP is compared with."""
