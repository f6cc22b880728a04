"""What every part of the package uses: the gate to C, checks, files, signals and progress."""
