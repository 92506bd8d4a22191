"""Every feature, timed at two sizes. `python -m benchmarks.suite` runs them."""
