"""A person labelling a sheet: choosing rows, keeping answers and estimating accuracy. There is no HTTP here."""
