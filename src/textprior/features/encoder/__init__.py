"""Getting a pretrained encoder ready: choosing, fetching, quantizing and caching."""
