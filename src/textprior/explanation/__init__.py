"""An explanation and how it is shown."""
