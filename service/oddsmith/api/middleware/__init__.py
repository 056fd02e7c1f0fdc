"""What every request passes through: keys, origins, logs and metrics."""
