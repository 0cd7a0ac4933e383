"""Sensor series, from the formats in which they usually come."""
