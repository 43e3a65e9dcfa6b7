"""The built-in trackers. Each joins the registry through an entry point, as outside ones do."""
