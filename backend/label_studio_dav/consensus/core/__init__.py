"""What every answer kind shares: votes, EM, Eq. 5, prefills, the learned state, calibration, status and priority."""
