"""The hot array operations. Each is a pure function, tested against a plain oracle."""
