"""Import responses that need no model call: tables, HELM runs, stored runs and trivial baselines."""
