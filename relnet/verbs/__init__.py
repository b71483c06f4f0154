"""What users call: one module for each verb of the Python API and the command line."""
