"""One module for each file format. Each turns a file into numbered records, and knows nothing of tasks."""
