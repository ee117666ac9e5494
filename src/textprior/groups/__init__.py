"""Groups of words, for the group lasso."""
