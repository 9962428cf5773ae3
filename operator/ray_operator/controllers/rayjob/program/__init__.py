"""The submitter's program. It runs under the Python of the user's image, which may be as old as 3.9."""
