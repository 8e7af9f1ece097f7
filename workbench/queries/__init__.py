"""Typed answers that every view renders. What is ranked, chosen or worded for a reader is settled here, once."""
