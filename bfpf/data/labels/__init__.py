"""Class labels: those of examples, those of a teacher's file, and the words that stand for them."""
