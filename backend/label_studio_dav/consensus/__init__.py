"""Arrays in, arrays out: votes, methods, domain voters, calibration and priority. No I/O."""
