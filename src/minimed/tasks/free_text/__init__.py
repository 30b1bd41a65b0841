"""Tasks whose whole response is graded."""
