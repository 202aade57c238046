"""The stream of sentence pairs (docs/stream.md), read, checked and written in blocks of lines."""
