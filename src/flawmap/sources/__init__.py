"""Where frames come from: files, their order in a coil, and watched folders."""
