"""The voters that the DAV paper's section 6 proposes, and two that learn from raw votes."""
