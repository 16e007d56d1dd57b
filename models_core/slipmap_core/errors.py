"""The one error that is the user's to fix."""


class InputError(Exception):
    """A fault in the user's files or settings.

    The message names the thing, the fault and the cure, and is shown as it is. Every other
    exception is a bug, and its text never leaves the log.
    """
