"""The recipe, defects and results: frozen, validated, and free of image code."""
