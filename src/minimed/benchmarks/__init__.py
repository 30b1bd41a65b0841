"""The built-in benchmarks, with a file for each benchmark or family. `registry.py` lists the files.

The prompts of MedHELM's benchmarks are HELM's (Stanford CRFM, Apache-2.0), byte for byte, so never edit one. The
judges' criteria are our own. So is the choice of commit for the data that HELM does not pin: those of HeadQA,
Medbullets, MedCalc-Bench, MedicationQA, MedMCQA and MedQA.
"""
