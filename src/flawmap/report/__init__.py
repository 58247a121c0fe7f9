"""The offline page, and other views of stored results."""

from flawmap.report.calibration import write_calibration_page
from flawmap.report.pages import Refresher, write_overview, write_report
from flawmap.report.teaching import write_teaching_page

__all__ = ["Refresher", "write_calibration_page", "write_overview", "write_report", "write_teaching_page"]
