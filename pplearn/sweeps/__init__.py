"""Sweeps of learners over datasets, sizes and seeds, on local cores or on a Dask cluster.

``running`` plans the ``cells``, each of which is fitted in a child process of the ``sandbox``.
``capturing`` takes the learner there as it stands in the caller, and ``tracing`` notes the
``inputs`` that it reads. The ``journal`` gives a result back only while all of those are the same.
"""
