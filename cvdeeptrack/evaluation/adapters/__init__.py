"""Bridges to other tools. Each module needs that tool installed; nothing else imports them."""
