# A jury that runs in this process and sends nothing. These are tiny: use far larger ones for real work.
format: 1
judges:
  - model: hf/HuggingFaceTB/SmolLM2-135M-Instruct
  - model: hf/HuggingFaceTB/SmolLM2-360M-Instruct
  - model: hf/google/flan-t5-small
