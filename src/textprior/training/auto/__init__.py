"""The default model: linear views of the text and category offsets, under a small head."""
