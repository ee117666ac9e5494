"""The linear model: words borrow strength from their groups."""
