"""Give a defect the name that was taught for its like."""
