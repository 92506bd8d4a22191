"""The baselines of Table 2. Each adds only what makes it different."""
