"""Spans, boxes and masks: match marks into objects, then decide what each is and where it lies."""
