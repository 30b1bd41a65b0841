"""Read and write files: text, notes, tables, YAML, prompt templates, plugins and downloads."""
