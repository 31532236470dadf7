"""Any number of labels, perhaps from a hierarchy."""
