"""The marks detector: what a smooth low-rank background and the image's own ordinary texture leave over."""
