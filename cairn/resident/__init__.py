"""One process per user that keeps the model and the stores warm. Nothing ever depends on it."""
