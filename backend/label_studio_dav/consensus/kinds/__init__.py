"""The mathematics of answers other than a single choice: numbers, texts, comparisons and regions."""
