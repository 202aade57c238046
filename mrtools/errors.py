"""The error that means "your input is wrong", as opposed to a bug."""


class DataError(Exception):
    """Bad input. The message is one line, written for the user."""
