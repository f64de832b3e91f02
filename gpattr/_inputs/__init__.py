"""What users pass in: tables and their levels, baselines and backgrounds, and groups."""
