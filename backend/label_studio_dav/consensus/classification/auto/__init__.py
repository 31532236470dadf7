"""The default model. `model` states it, `learning` fits it, and `hyperparameters` holds its constants."""
