"""Questions that take many fits: what would we have saved, which method is best here, what overlap should we buy?"""
