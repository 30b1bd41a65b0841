"""MedHELM's benchmarks are defined here, with one module for each benchmark or set of related benchmarks.

Each module lists its scenario classes in `SCENARIOS`.
"""
