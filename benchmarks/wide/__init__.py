"""Every tracker through every interface, on rendered scenes that no tracker was tuned on."""
