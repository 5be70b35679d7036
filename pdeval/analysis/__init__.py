"""What lies behind a score: errors, thresholds, subgroups and calibration."""
