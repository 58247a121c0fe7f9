"""Pure array functions, one stage a file."""
