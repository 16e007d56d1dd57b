"""The only code that opens users' files. It runs in the process that `confinement` starts."""
