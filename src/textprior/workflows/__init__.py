"""Jobs made of whole classifiers."""
