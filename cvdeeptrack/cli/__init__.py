"""The `cvdeeptrack` command."""
