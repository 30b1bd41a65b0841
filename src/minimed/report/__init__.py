"""This package writes results to files: HTML pages, tables and figures for papers, and exports of instances."""
