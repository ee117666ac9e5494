"""Basis customization on a pretrained encoder."""
