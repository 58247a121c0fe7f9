"""Learn what is normal for a product from good images, set the thresholds, and prove what they catch."""

from flawmap.calibration.run import CalibrationWarning, calibrate

__all__ = ["CalibrationWarning", "calibrate"]
