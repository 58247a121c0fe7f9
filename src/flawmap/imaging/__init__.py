"""Pure array functions, one stage a file."""

from flawmap._heap import keep_planes_for_reuse

keep_planes_for_reuse()
