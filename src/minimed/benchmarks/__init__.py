"""MedHELM's benchmarks, with one module for each benchmark or set of related benchmarks."""
