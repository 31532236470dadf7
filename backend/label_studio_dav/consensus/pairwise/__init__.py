"""PairedItems and rankings: a score for each item, and a winner for each pair."""
