"""What every model shares: class names and roles, the answers, folds and calibration."""
