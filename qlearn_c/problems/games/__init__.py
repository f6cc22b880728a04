"""Problems with several players."""
