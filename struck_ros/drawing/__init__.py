"""Pictures of what the trackers see and know. All are 8-bit BGR."""
