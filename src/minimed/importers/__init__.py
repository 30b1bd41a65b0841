"""Import responses that need no model call (tables, HELM runs, stored runs, baselines, audits) and human ratings."""
