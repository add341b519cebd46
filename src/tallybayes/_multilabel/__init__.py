"""Several labels for one row: tuning, evaluating, explaining and summarising a multi-label model."""
