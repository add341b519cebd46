"""Draw the tasks' results as text, in a notebook and on the report's page."""
