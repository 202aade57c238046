"""Other programs' formats, into the stream."""
