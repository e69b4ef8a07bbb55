"""Verdicts, drift, tables, figures and pages, all from stored runs."""
