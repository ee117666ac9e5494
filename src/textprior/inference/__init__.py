"""All that a saved `auto` or `linear` model needs to answer, with NumPy alone."""
