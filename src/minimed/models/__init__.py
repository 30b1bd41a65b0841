"""Clients send requests to models. There is one module for each provider, and several that they share.

A client makes one attempt, and returns a completion or raises a classified failure. Retries are in `minimed.engine`.
"""
