"""What every other part stands on: errors, limits, signals, threads and ranks."""
