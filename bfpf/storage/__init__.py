"""Model folders: finding, opening and saving them, their cards, and the Hub."""
