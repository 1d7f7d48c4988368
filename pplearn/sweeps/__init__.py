"""Sweeps of learners over datasets, sizes and seeds, on this machine's cores or on a Dask cluster."""
