"""Online learners. They see arrays of features and know nothing of frames or targets."""
