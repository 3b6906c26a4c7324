"""Games as training data: playing them, storing them, and drawing batches from them."""
