"""What the node tells whoever started it: a launch file, or systemd. Ctrl-C and SIGTERM give exit status 0."""

BAD_SETUP = 1
"""Exit status: a parameter, file or backend is unusable, and a restart would not help."""

CRASHED = 3
"""Exit status: the node failed while it ran, and should be restarted."""

READY = "Ready."
"""In the log, once the node has subscribed and loaded its backend."""
