"""A low-rank model of good images' features: the detector that `calibrate` fits."""
