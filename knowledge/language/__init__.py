"""From texts to words, names and matrices."""
