"""Frames from videos, image folders and image messages."""
