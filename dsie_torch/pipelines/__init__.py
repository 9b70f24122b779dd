"""The Python API: one function or class for each job."""
