"""Read tables in CSV, JSON, JSONL and XLSX, row by row."""
