"""Writing a policy for other programs: as a C header, as JSON or as CSV."""
