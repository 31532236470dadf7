"""Figures about annotators and labels: agreement, accuracy and intervals."""
