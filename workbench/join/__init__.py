"""The verified join of measurements to the code that they were taken from."""
