"""Open stores: their documents as records, and what is kept about them outside the store."""
