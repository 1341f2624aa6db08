"""The project around the code: its files, and the versions that it asks for."""
