format: 1
judges:
  - {model: openai/judge-1, base_url: 'http://models.test/v1', max_tokens: 900}
