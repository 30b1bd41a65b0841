"""The stored formats: records, the run folder, the journal and the cache."""
