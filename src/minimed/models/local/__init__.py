"""This package runs models in this process. It holds all the code that uses torch."""
