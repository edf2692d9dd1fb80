"""Files and Python objects become checked examples here. No other folder knows of columns or formats."""
