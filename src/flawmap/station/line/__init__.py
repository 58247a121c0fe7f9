"""From the cameras to graded coils."""
