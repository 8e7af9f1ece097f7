"""The opening screen of a recording: where the run's time went."""
