"""Linux desktop programs, through the accessibility bus and X11."""
