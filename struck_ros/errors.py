"""The exceptions that mean bad input or a missing part. Their messages are written for users."""

USER_ERRORS = (ValueError, OSError, ImportError)
