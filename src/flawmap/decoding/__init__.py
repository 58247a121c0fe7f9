"""Files as pixels and numbers: images, video and tables."""
