"""The inspection station: cameras in; verdicts out to the plant, the archive and the screens."""
