"""What lies behind a score: errors, thresholds, plots and the report."""
