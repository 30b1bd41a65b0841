"""Files on disk: text, tables, workbooks, YAML, plugins and whole writes."""
