"""Read and write files on disk: text, notes, tables, YAML, prompt templates, plugins and private folders."""
