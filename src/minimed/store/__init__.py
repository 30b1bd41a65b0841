"""Everything that minimed stores on disk: the run folder with its journal and results, baseline files and the cache."""
