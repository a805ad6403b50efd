"""The exceptions that mean bad input or a missing part. Their messages are written for users."""

USER_ERRORS = (ValueError, OSError, ImportError, MemoryError)


def cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or repr(error)
