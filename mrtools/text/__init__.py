"""What text means beyond the token rule: words of raw text, subwords, final punctuation."""
