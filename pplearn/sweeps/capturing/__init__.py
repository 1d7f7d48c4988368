"""Takes a learner to another process as it stands in the caller, and digests what it took.

``capture`` walks from the learner through the user's modules, which ``origins`` tells from
libraries. Each value that it meets becomes one of the ``bindings``, pickled and digested by
``values``. ``patches`` finds what was changed in libraries, and ``fingerprints`` digests files.
"""
