"""What lies behind a score: errors, thresholds, subgroups, differences and calibration."""
