"""What every app needs beneath its screens: themes, background work and files."""
