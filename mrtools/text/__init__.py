"""What text means beyond the token rule: words of raw text, subword pieces, final stops."""
