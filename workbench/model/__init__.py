"""The values that every layer above speaks in: functions, measurements, timelines and findings."""
