"""Read tables in CSV, JSON, JSONL, XLSX and Parquet, row by row."""
