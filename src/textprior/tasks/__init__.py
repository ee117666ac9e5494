"""One module or package for each verb that users know."""
