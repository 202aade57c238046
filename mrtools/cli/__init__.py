"""The commands. Each imports the library only once it runs, so that `--help` is instant."""
