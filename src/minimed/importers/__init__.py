"""Replies made elsewhere: tables, HELM folders, stored runs and baselines."""
