"""MedHELM's benchmarks, with one file for each benchmark or family."""
