# Three judges from three makers. Models get retired, so put in the ones that you can reach.
format: 1
judges:
  - model: openai/gpt-5.5-2026-04-23
  - model: anthropic/claude-sonnet-5-6
  - model: openai/meta-llama/Llama-3.3-70B-Instruct
    base_url: http://localhost:8000/v1
    api_key_env: VLLM_API_KEY
    max_tokens: 1024
    concurrency: 4
