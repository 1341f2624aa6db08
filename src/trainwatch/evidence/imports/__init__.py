"""What the installed libraries have and have lost, read from their files. Nothing here imports a library."""
