"""One file for each provider. A client makes one attempt and classifies the outcome."""
