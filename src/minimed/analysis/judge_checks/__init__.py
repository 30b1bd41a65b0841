"""Check whether judges can be trusted, with responses of known quality (audit) or human ratings (calibration)."""
