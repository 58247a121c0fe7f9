"""The DLMD paper's method, its baselines and two controls. Each file with a `detect` is one of them."""
