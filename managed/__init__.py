"""What the loop manages: sources, text and classifiers."""
