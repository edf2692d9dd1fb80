"""PCBERT and its lexicon adapter. The plain tagger does not depend on anything here."""
