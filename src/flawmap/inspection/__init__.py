"""One image: the area to inspect, its defects and its verdict."""
