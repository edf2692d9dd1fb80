"""The report on a labelled sheet: shares, trends, changes and new issues. There is no HTTP here."""
